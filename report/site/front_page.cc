// The grid of targets, and their badges.

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "report/kinds.h"
#include "report/names.h"
#include "report/phrases.h"
#include "report/site/frame.h"

namespace pgresidue::report {
namespace {

constexpr std::size_t kGridColumns = 10;
// By Severity().
constexpr std::array kColours = {"#1a6b36", "#8a5a00", "#b3261e"};

// The runs of one night or commit.
struct GridCell {
  std::string key;
  std::vector<const v1::Run*> runs;
};

std::string LabelOf(const v1::Run& run, const std::string& key) {
  return run.labels().contains(key) ? run.labels().at(key) : "";
}

// A night's name starts with its date, and it may run on past midnight.
std::string NightOf(const v1::Run& run) {
  const std::string night = LabelOf(run, "night").substr(0, 10);
  absl::Time parsed;
  return absl::ParseTime("%Y-%m-%d", night, &parsed, nullptr)
             ? night
             : UtcTime(run.create_time()).substr(0, 10);
}

int Severity(const v1::Run* run) {
  if (run->verdict() == v1::VERDICT_PASS) return 0;
  return run->verdict() == v1::VERDICT_FAIL ? 2 : 1;
}

// Shows the worst run, so that a later pass hides no failure.
Element CellElement(const GridCell& cell, bool with_key) {
  Element element("div");
  if (with_key) element.Add(Element("div").Text(cell.key));
  return element.Add(
      OutcomeLink(*std::ranges::max(cell.runs, {}, Severity),
                  cell.runs.size() == 1 ? "" : absl::StrCat(" (worst of ", cell.runs.size(), ")")));
}

Element RowHeading(const v1::Run& run) {
  const std::string entry = LabelOf(run, "entry");
  const Query filter = {{"target", TargetForFilters(run)},
                        {"label", entry.empty() ? "" : "entry=" + entry}};
  // A filter cannot tell apart the patches and settings of one source, so neither can a badge.
  if (!HasNamedTarget(run) && TargetIdentity(run) != TargetForFilters(run))
    return Element("span").Add(Link(Address("/runs", filter), TargetIdentity(run)));
  return Element("span")
      .Add(Link(Address("/runs", filter), TargetIdentity(run)))
      .AddTrusted(absl::StrCat("<img alt=\"status\" src=\"",
                               absl::StrReplaceAll(Address("/badge.svg", filter), {{"&", "&amp;"}}),
                               "\">"));
}

Element TargetGrid(const std::vector<v1::Run>& runs, bool by_commits) {
  std::map<std::string, std::vector<GridCell>> grid;
  std::set<std::string, std::greater<>> nights;
  for (const v1::Run& run : runs) {
    const std::string key = by_commits ? run.target().commit().substr(0, 10) : NightOf(run);
    if (!SpeaksForItsTarget(run) || key.empty()) continue;
    std::vector<GridCell>& cells = grid[TargetIdentity(run)];
    const auto cell = std::ranges::find(cells, key, &GridCell::key);
    (cell == cells.end() ? cells.emplace_back(GridCell{key}) : *cell).runs.push_back(&run);
    nights.insert(key);
  }
  std::vector<std::string> headings = {"Target"};
  for (const std::string& night : nights) {
    if (headings.size() <= kGridColumns)
      headings.push_back(!by_commits ? night : headings.size() == 1 ? "Newest commit" : "");
  }
  std::vector<std::vector<Element>> rows;
  for (const auto& [key, cells] : grid) {
    std::vector<Element>& row = rows.emplace_back(std::vector{RowHeading(*cells[0].runs[0])});
    for (std::size_t column = 1; column < headings.size(); ++column) {
      const auto cell =
          by_commits ? cells.begin() + std::min<std::ptrdiff_t>(column - 1, std::ssize(cells))
                     : std::ranges::find(cells, headings[column], &GridCell::key);
      row.push_back(cell == cells.end() ? Words("") : CellElement(*cell, by_commits));
    }
  }
  return TableOf(headings, rows);
}

}  // namespace

std::string FrontPage(const std::vector<v1::Run>& open, const std::vector<v1::Run>& ended,
                      const Query& query, const std::string& next) {
  std::vector<std::vector<Element>> rows;
  rows.reserve(open.size());
  for (const v1::Run& run : open) {
    rows.push_back({OutcomeLink(run), Link("/" + run.name(), run.name()),
                    Words(TraitsOf(run.spec()).command), Words(TargetName(run)),
                    run.has_progress() ? ProgressBar(run.progress()) : Words("")});
  }
  const bool by_commits = ParameterOf(query, "by") == "commits";
  return Frame(
      "Targets",
      {Element("h1").Text("Targets"),
       Element("p")
           .Text(by_commits ? "Git sources by commit. " : "By night, in UTC. ")
           .Add(by_commits ? Link("/", "Show nights") : Link("/?by=commits", "Show commits")),
       TargetGrid(ended, by_commits), Pager("/", query, next), Element("h2").Text("Running now"),
       TableOf({"State", "Run", "Job", "Target", "Progress"}, rows)},
      /*live=*/!open.empty());
}

std::string Badge(const std::vector<v1::Run>& runs,
                  const std::vector<v1::FindingRecord>& findings) {
  // A replay's pass says only that old findings are gone.
  const auto run = std::ranges::find_if(runs, [](const v1::Run& each) {
    return SpeaksForItsTarget(each) && !each.cancelled() &&
           (!each.spec().has_finding_replay() || each.verdict() != v1::VERDICT_PASS);
  });
  std::string word = run == runs.end() ? "no runs" : absl::AsciiStrToLower(Outcome(*run));
  const char* colour = run == runs.end() ? "#666" : kColours.at(Severity(&*run));
  const auto is_fixed = [&](const v1::Finding& finding) {
    const auto record =
        std::ranges::find(findings, "findings/" + finding.fingerprint(), &v1::FindingRecord::name);
    return !finding.fails_run() ||
           (record != findings.end() && record->state() == v1::FindingRecord::STATE_FIXED);
  };
  if (run != runs.end() && std::ranges::any_of(run->findings(), &v1::Finding::fails_run) &&
      std::ranges::all_of(run->findings(), is_fixed)) {
    word = "fixed";
    colour = kColours[0];
  }
  if (run != runs.end() && std::ranges::any_of(findings, [&](const v1::FindingRecord& record) {
        return record.finding().fails_run() &&
               std::ranges::any_of(record.occurrences(), [&](const auto& each) {
                 return each.state() == v1::FindingRecord::STATE_OPEN &&
                        each.target() == TargetIdentity(*run);
               });
      })) {
    word = "fail";
    colour = kColours[2];
  }
  const std::string label = "pgresidue";
  const std::size_t left = 7 * label.size() + 12;
  const std::size_t width = left + 7 * word.size() + 12;
  const auto box = [](std::size_t from, std::size_t to, const char* fill, const std::string& text) {
    return Element("g")
        .Add(Element("rect", {{"x", absl::StrCat(from)},
                              {"width", absl::StrCat(to - from)},
                              {"height", "20"},
                              {"fill", fill}}))
        .Add(Element("text", {{"x", absl::StrCat((from + to) / 2)}, {"y", "14"}, {"fill", "#fff"}})
                 .Text(text));
  };
  return Element("svg", {{"xmlns", "http://www.w3.org/2000/svg"},
                         {"width", absl::StrCat(width)},
                         {"height", "20"},
                         {"role", "img"},
                         {"font-family", "sans-serif"},
                         {"font-size", "11"},
                         {"text-anchor", "middle"}})
      .Add(Element("title").Text(absl::StrCat(label, ": ", word)))
      .Add(box(0, left, "#444", label))
      .Add(box(left, width, colour, word))
      .ToString();
}

}  // namespace pgresidue::report
