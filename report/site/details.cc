// The pages of one run and of one finding.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "report/documents/html.h"
#include "report/faults.h"
#include "report/format.h"
#include "report/names.h"
#include "report/phrases.h"
#include "report/rerun.h"
#include "report/site/frame.h"

namespace pgresidue::report {

std::string RunPage(const v1::Run& run) {
  std::vector<Element> parts;
  if (run.has_progress()) parts.push_back(Element("p").Add(ProgressBar(run.progress())));
  parts.push_back(RunElement(run, RerunCommand(run, {}), /*linked=*/true));
  const auto add_list = [&](const char* title, const std::vector<Element>& items) {
    if (items.empty()) return;
    Element list("ul");
    for (const Element& item : items) list.Add(Element("li").Add(item));
    parts.insert(parts.end(), {Element("h2").Text(title), list});
  };
  if (run.has_fault_report())
    parts.insert(parts.end(), {Element("h2").Text("Seeded faults"),
                               Element("pre").Text(FaultTable(run.fault_report()))});
  std::vector<Element> cells;
  for (const v1::BenchmarkCell& cell : run.benchmark().cells())
    cells.push_back(
        Link(Address("/benchmarks", {{"target", TargetForFilters(run)}, {"cell", cell.name()}}),
             cell.name()));
  add_list("Each cell over time", cells);
  if (std::ranges::count(run.artifacts(), "changes.txt", &v1::Artifact::name) > 0)
    add_list("The patch",
             {Link("/" + run.name() + "/changes", "Its lines, with those that never ran marked")});
  std::vector<Element> logs;
  for (const v1::Artifact& artifact : run.artifacts()) {
    logs.push_back(Link(absl::StrCat("/", run.name(), "/artifacts/", UrlPart(artifact.name())),
                        absl::StrCat(artifact.name(), " (", Size(artifact.size_bytes()), ")")));
  }
  add_list("Logs and files", logs);
  return Frame(absl::StrCat(run.name(), ": ", Outcome(run)), parts, /*live=*/!run.has_end_time());
}

std::string ChangesPage(const v1::Run& run, std::string_view marked) {
  std::vector<Element> parts = {Element("h1").Text("The changes of " + run.name()),
                                Element("p").Text("A line that starts with ! never ran.")};
  for (const std::string_view file : absl::StrSplit(absl::StripPrefix(marked, "=== "), "\n=== ")) {
    const std::pair<std::string_view, std::string_view> piece =
        absl::StrSplit(file, absl::MaxSplits('\n', 1));
    Element code("pre");
    for (const std::string_view line : absl::StrSplit(piece.second, '\n')) {
      code.Add(Element(line.starts_with('!')   ? "mark"
                       : line.starts_with('+') ? "ins"
                                               : "span")
                   .Text(line));
    }
    parts.insert(parts.end(), {Element("h2").Text(piece.first), code});
  }
  return Frame(run.name() + ": changes", parts);
}

std::string FindingPage(const v1::FindingRecord& record,
                        const std::function<bool(const std::string&)>& is_stored) {
  const auto run_link = [&](const std::string& run) {
    return run.empty() || !is_stored(run) ? Words(run.empty() ? "" : run + " (deleted)")
                                          : Link("/" + run, run);
  };
  const v1::Finding& finding = record.finding();
  Element facts("dl");
  const auto add = [&](const char* label, const Element& value) {
    facts.Add(Element("dt").Text(label)).Add(value);
  };
  const auto sighting = [&](const std::string& run, const std::string& commit,
                            const google::protobuf::Timestamp& time) {
    return Element("dd", {{"class", "inline"}})
        .Add(run_link(run))
        .Text(absl::StrCat(UtcTime(time), " UTC", commit.empty() ? "" : ", commit ", commit));
  };
  add("State", Element("dd", {{"class", "inline"}})
                   .Add(Element("b", {{"class", "mark " + StateOf(record.state())}})
                            .Text(StateOf(record.state()))));
  if (!record.fixed_run().empty())
    add("Fixed, as shown by",
        Element("dd", {{"class", "inline"}}).Add(run_link(record.fixed_run())));
  add("First seen", sighting(record.first_run(), record.first_commit(), record.first_time()));
  add("Last seen", sighting(record.last_run(), record.last_commit(), record.last_time()));
  add("Seen by", Element("dd").Text(Counted(record.run_count(), "run")));
  std::vector<std::vector<Element>> targets;
  for (const auto& each : record.occurrences()) {
    targets.push_back(
        {Words(each.target()),
         Element("b", {{"class", "mark " + StateOf(each.state())}}).Text(StateOf(each.state())),
         run_link(each.last_run()), run_link(each.fixed_run())});
  }
  return Frame(finding.fingerprint(),
               {Element("h1").Text("Finding " + finding.fingerprint()), facts,
                TableOf({"Target", "State", "Last seen in", "Fixed, as shown by"}, targets),
                FindingElement(finding),
                Element("p")
                    .Text("A click selects the repro. ")
                    .Add(Link("/findings/" + UrlPart(finding.fingerprint()) + "/repro",
                              "The repro as a file"))});
}

}  // namespace pgresidue::report
