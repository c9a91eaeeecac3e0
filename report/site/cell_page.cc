// One cell of a benchmark over time.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "report/rerun.h"
#include "report/site/frame.h"

namespace pgresidue::report {
namespace {

struct Measured {
  const v1::Run* run;
  const v1::BenchmarkCell* cell;
};

// Runs can be compared only if all this is the same.
std::string SettingsOf(const v1::Run& run) {
  v1::Run settings = run;
  v1::Benchmark& benchmark = *settings.mutable_spec()->mutable_benchmark();
  benchmark.Clear();
  benchmark.set_data_dir(run.spec().benchmark().data_dir());
  benchmark.set_no_pin(run.spec().benchmark().no_pin());
  if (run.spec().benchmark().has_script())
    *benchmark.mutable_script() = run.spec().benchmark().script();
  return RerunCommand(settings, {});
}

// Ratios, since rates also follow the machine's load. Runs are evenly spaced, the oldest on the
// left.
Element RatioChart(const std::vector<Measured>& history) {
  constexpr double kPlotLeft = 45;
  constexpr double kPlotRight = 350;
  constexpr double kPlotTop = 15;
  constexpr double kPlotBottom = 165;
  double most = 1;
  for (const Measured& each : history)
    most = std::max(most, std::min(each.cell->ratio_interval().high(), 2 * each.cell->ratio()));
  most *= 1.1;
  const auto y = [&](double ratio) {
    return kPlotBottom - (kPlotBottom - kPlotTop) * std::clamp(ratio / most, 0.0, 1.0);
  };
  const auto label = [](double x, double top, const char* anchor, const std::string& text) {
    return Element("text",
                   {{"x", absl::StrCat(x)}, {"y", absl::StrCat(top)}, {"text-anchor", anchor}})
        .Text(text);
  };
  const auto path = [](const std::string& shape, const char* colour) {
    return Element("path",
                   {{"d", shape}, {"stroke", colour}, {"stroke-width", "1.5"}, {"fill", "none"}});
  };
  Element chart("svg", {{"viewBox", "0 0 360 195"},
                        {"class", "history"},
                        {"role", "img"},
                        {"font-size", "12"},
                        {"fill", "currentColor"}});
  chart.Add(Element("title").Text("The target's rate over the baseline's, run by run"));
  const double power = std::pow(10, std::floor(std::log10(most / 2)));
  const double step = power * std::ceil(most / 5 / power);
  for (int tick = 0; tick <= 5 && tick * step <= most; ++tick) {
    chart.Add(path(absl::StrCat("M", kPlotLeft, " ", y(tick * step), "H", kPlotRight), "#8884"));
    chart.Add(label(kPlotLeft - 8, y(tick * step) + 4, "end", absl::StrCat(tick * step)));
  }
  std::string line;
  double place = static_cast<double>(history.size());
  for (const auto& [run, cell] : history) {
    const double x = kPlotLeft + (kPlotRight - kPlotLeft) * (--place + 0.5) /
                                     static_cast<double>(history.size());
    absl::StrAppend(&line, line.empty() ? "M" : "L", x, " ", y(cell->ratio()));
    chart.Add(path(absl::StrCat("M", x, " ", y(cell->ratio_interval().low()), "V",
                                y(cell->ratio_interval().high())),
                   "#3b8fd6"));
    chart.Add(Element("a", {{"href", "/" + run->name()}})
                  .Add(Element("circle", {{"cx", absl::StrCat(x)},
                                          {"cy", absl::StrCat(y(cell->ratio()))},
                                          {"r", "4"},
                                          {"fill", "#3b8fd6"}})));
  }
  return chart.Add(path(line, "#3b8fd6"))
      .Add(label(kPlotLeft, kPlotBottom + 20, "start", UtcTime(history.back().run->create_time())))
      .Add(label(kPlotRight, kPlotBottom + 20, "end", UtcTime(history.front().run->create_time())));
}

}  // namespace

std::string CellPage(const std::vector<v1::Run>& runs, const Query& query,
                     const std::string& next) {
  const std::string name = ParameterOf(query, "cell");
  std::map<std::string, std::pair<std::vector<Measured>, std::vector<std::vector<Element>>>> series;
  for (const v1::Run& run : runs) {
    const auto cell = std::ranges::find(run.benchmark().cells(), name, &v1::BenchmarkCell::name);
    if (cell == run.benchmark().cells().end()) continue;
    auto& [history, rows] = series[SettingsOf(run)];
    history.push_back({&run, &*cell});
    rows.push_back(
        {Link("/" + run.name(), run.name()), Words(UtcTime(run.create_time())),
         Words(run.target().commit().substr(0, 10)),
         Words(absl::StrFormat("%.0f", cell->baseline_tps())),
         Words(absl::StrFormat("%.0f", cell->target_tps())),
         Words(absl::StrFormat("%.2f (%.2f to %.2f)", cell->ratio(), cell->ratio_interval().low(),
                               cell->ratio_interval().high()))});
  }
  std::vector<Element> parts = {
      Element("h1").Text(name),
      Element("p").Text("The target's rate over the baseline's, with 95% intervals. Runs with "
                        "other settings have a chart of their own.")};
  for (const auto& [settings, one] : series) {
    parts.insert(parts.end(),
                 {Element("pre", {{"class", "sh"}}).Text(settings), RatioChart(one.first),
                  TableOf({"Run", "Created, UTC", "Commit", "Baseline tps", "Target tps", "Ratio"},
                          one.second)});
  }
  parts.push_back(Pager("/benchmarks", query, next));
  return Frame(name, parts);
}

}  // namespace pgresidue::report
