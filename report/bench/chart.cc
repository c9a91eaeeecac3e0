#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "report/bench/render.h"

namespace pgresidue::report {
namespace {

// A panel, in pixels. Its legend is below the plot.
constexpr int kPanelWidth = 460;
constexpr int kLeft = 72;
constexpr int kRight = 430;
constexpr int kTop = 40;
constexpr int kBottom = 280;
constexpr int kLegendTop = 338;
constexpr int kLegendLine = 17;
constexpr std::size_t kLongestLabel = 58;

// Okabe and Ito's colours, which stay distinct to the colour-blind.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
constexpr std::array kDashes = {"none", "8 3", "2 2"};

struct Point {
  int tables;
  double tps;
  double least;  // Of the rounds.
  double most;
};

struct Series {
  std::string name;
  std::string stroke;  // Attributes.
  std::vector<Point> points;
};

std::string Text(double x, double y, std::string_view attributes, std::string text) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return absl::StrFormat("<text x=\"%.1f\" y=\"%.1f\" %s>%s</text>\n", x, y, attributes,
                         absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
}

std::string Line(double x1, double y1, double x2, double y2, std::string_view stroke) {
  return absl::StrFormat("<path d=\"M%.1f %.1fL%.1f %.1f\" %s/>\n", x1, y1, x2, y2, stroke);
}

// A long label goes on in the next line, after a space if there is one, and never inside a
// character.
std::vector<std::string> Wrapped(std::string_view label) {
  std::vector<std::string> lines;
  while (label.size() > kLongestLabel) {
    std::size_t end = label.rfind(' ', kLongestLabel - 1) + 1;
    if (end == 0) end = kLongestLabel;
    while (end > 1 && (label[end] & 0xc0) == 0x80) --end;
    lines.emplace_back(label.substr(0, end));
    label.remove_prefix(end);
  }
  lines.emplace_back(label);
  return lines;
}

void AddPoint(int tables, double tps, const v1::BenchmarkSample& sample, Series& series) {
  if (!std::isnormal(tps) || tps < 0) return;
  if (!series.points.empty() && series.points.back().tables == tables) return;
  Point point = {tables, tps, tps, tps};
  for (const double rate : sample.round_tps()) {
    point.least = std::min(point.least, rate);
    point.most = std::max(point.most, rate);
  }
  series.points.push_back(point);
}

// The baseline comes first.
std::vector<Series> SeriesOf(const BenchmarkSection& section) {
  std::vector<Series> all = {{"baseline", "stroke=\"#555\""}};
  for (const v1::BenchmarkCell* cell : section.cells) {
    const std::string name = cell->has_variant() ? cell->variant().name() : "target";
    const std::size_t index =
        std::ranges::find(all.begin() + 1, all.end(), name, &Series::name) - all.begin();
    if (index == all.size()) {
      all.push_back({name, absl::StrFormat("stroke=\"%s\" stroke-dasharray=\"%s\"",
                                           kColours.at((index - 1) % kColours.size()),
                                           kDashes.at((index - 1 + (index - 1) / kColours.size()) %
                                                      kDashes.size()))});
    }
    AddPoint(cell->tables(), cell->baseline_tps(), cell->baseline(), all[0]);
    AddPoint(cell->tables(), cell->target_tps(), cell->target(), all[index]);
  }
  return all;
}

// Maps numbers to pixels, by their logarithm.
struct Scale {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  void Cover(double logarithm) {
    low = std::min(low, logarithm);
    high = std::max(high, logarithm);
  }
  double At(double logarithm, double from, double to) const {
    return from + (to - from) * (high > low ? (logarithm - low) / (high - low) : 0.5);
  }
};

// No tables has no logarithm, so it stands apart on the left, and no line leads to it.
double LogTables(int tables) { return tables == 0 ? -0.5 : std::log10(tables); }

class Panel {
 public:
  explicit Panel(const BenchmarkSection& section) : series_(SeriesOf(section)) {
    svg_ = Text(kLeft - 56, 22, "font-size=\"13\" font-weight=\"bold\"", section.title);
    for (const Series& series : series_) {
      for (const Point& point : series.points) {
        tables_.Cover(LogTables(point.tables));
        rates_.Cover(std::floor(std::log10(point.least)));
        rates_.Cover(std::floor(std::log10(point.most)) + 1);
      }
    }
    if (series_[0].points.empty()) return;
    DrawAxes();
    for (const Series& series : series_) Draw(series);
  }

  const std::string& svg() const { return svg_; }
  int height() const { return legend_end_; }

 private:
  double X(int tables) const { return tables_.At(LogTables(tables), kLeft + 12, kRight - 12); }
  double Y(double tps) const { return rates_.At(std::log10(tps), kBottom, kTop); }

  void DrawAxes() {
    constexpr std::string_view kGrid = "stroke=\"#ddd\"";
    for (int power = rates_.low; power <= rates_.high; ++power) {
      for (const int multiple : {1, 2, 5}) {
        if (multiple > 1 && (power == rates_.high || rates_.high - rates_.low > 2)) continue;
        const double tps = multiple * std::pow(10, power);
        absl::StrAppend(&svg_, Line(kLeft, Y(tps), kRight, Y(tps), kGrid),
                        Text(kLeft - 6, Y(tps) + 4, "text-anchor=\"end\"", absl::StrCat(tps)));
      }
    }
    double labelled = -HUGE_VAL;
    for (const Point& point : series_[0].points) {
      const double x = X(point.tables);
      const std::string label = absl::StrCat(point.tables);
      const double half_width = 3.5 * static_cast<double>(label.size()) + 1;
      if (x - half_width < labelled) continue;
      labelled = x + half_width;
      absl::StrAppend(&svg_, Line(x, kTop, x, kBottom, kGrid),
                      Text(x, kBottom + 16, "text-anchor=\"middle\"", label));
    }
    absl::StrAppend(
        &svg_,
        Text((kLeft + kRight) / 2.0, kBottom + 34, "text-anchor=\"middle\"",
             "ON COMMIT DELETE ROWS tables"),
        Text(-(kTop + kBottom) / 2.0, 20, "text-anchor=\"middle\" transform=\"rotate(-90)\"",
             "transactions a second"));
  }

  // A whisker spans the rates of the rounds.
  void Draw(const Series& series) {
    absl::StrAppend(&svg_, "<g ", series.stroke, " stroke-width=\"2\" fill=\"none\">\n");
    const Point* previous = nullptr;
    for (const Point& point : series.points) {
      const double x = X(point.tables);
      if (previous != nullptr && previous->tables > 0) {
        svg_ += Line(X(previous->tables), Y(previous->tps), x, Y(point.tps), "");
      }
      svg_ += Line(x, Y(point.least), x, Y(point.most), "stroke-dasharray=\"none\"");
      absl::StrAppendFormat(&svg_,
                            "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" stroke-dasharray=\"none\"/>\n",
                            x, Y(point.tps));
      previous = &point;
    }
    absl::StrAppend(&svg_, Line(kLeft - 40, legend_end_ - 4, kLeft - 10, legend_end_ - 4, ""),
                    "</g>\n");
    for (const std::string& line : Wrapped(series.name)) {
      svg_ += Text(kLeft, legend_end_, "", line);
      legend_end_ += kLegendLine;
    }
  }

  const std::vector<Series> series_;
  Scale tables_;
  Scale rates_;
  std::string svg_;
  int legend_end_ = kLegendTop;
};

}  // namespace

std::string BenchmarkChart(const v1::BenchmarkResult& result) {
  const std::vector<BenchmarkSection> sections = BenchmarkSections(result);
  std::string panels = sections.empty() ? Text(16, 22, "", "Nothing was measured.") : "";
  int row_top = 0;
  int height = kTop;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    if (i > 0 && i % 2 == 0) row_top = height;
    const Panel panel(sections[i]);
    absl::StrAppend(&panels, "<g transform=\"translate(", i % 2 * kPanelWidth, " ", row_top,
                    ")\">\n", panel.svg(), "</g>\n");
    height = std::max(height, row_top + panel.height());
  }
  return absl::StrFormat(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%1$d\" height=\"%2$d\" "
      "viewBox=\"0 0 %1$d %2$d\" role=\"img\" font-family=\"sans-serif\" font-size=\"11\" "
      "fill=\"#222\">\n<title>Transactions a second against the number of tables, on log scales"
      "</title>\n<rect width=\"%1$d\" height=\"%2$d\" fill=\"#fff\"/>\n%3$s</svg>\n",
      sections.size() > 1 ? 2 * kPanelWidth : kPanelWidth, height, panels);
}

}  // namespace pgresidue::report
