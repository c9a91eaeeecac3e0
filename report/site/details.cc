// The pages of one run and of one finding.

#include "absl/strings/str_cat.h"
#include "report/documents/html.h"
#include "report/faults.h"
#include "report/format.h"
#include "report/names.h"
#include "report/rerun.h"
#include "report/site/frame.h"
#include "report/summary.h"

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
  std::vector<Element> logs;
  for (const v1::Artifact& artifact : run.artifacts()) {
    logs.push_back(Link(absl::StrCat("/", run.name(), "/artifacts/", UrlPart(artifact.name())),
                        absl::StrCat(artifact.name(), " (", Size(artifact.size_bytes()), ")")));
  }
  add_list("Logs and files", logs);
  return Frame(absl::StrCat(run.name(), ": ", Outcome(run)), parts, /*live=*/!run.has_end_time());
}

std::string FindingPage(const v1::FindingRecord& record) {
  const v1::Finding& finding = record.finding();
  Element facts("dl");
  const auto add = [&](const char* label, const Element& value) {
    facts.Add(Element("dt").Text(label)).Add(value);
  };
  const auto sighting = [](const std::string& run, const std::string& commit,
                           const google::protobuf::Timestamp& time) {
    return Element("dd", {{"class", "inline"}})
        .Add(Link("/" + run, run))
        .Text(absl::StrCat(UtcTime(time), " UTC", commit.empty() ? "" : ", commit ", commit));
  };
  add("State",
      Element("dd", {{"class", "inline"}})
          .Add(Element("b", {{"class", "mark " + StateOf(record)}}).Text(StateOf(record))));
  if (!record.fixed_run().empty())
    add("Fixed, as shown by", Element("dd", {{"class", "inline"}})
                                  .Add(Link("/" + record.fixed_run(), record.fixed_run())));
  add("First seen", sighting(record.first_run(), record.first_commit(), record.first_time()));
  add("Last seen", sighting(record.last_run(), record.last_commit(), record.last_time()));
  add("Seen by", Element("dd").Text(Counted(record.run_count(), "run")));
  return Frame(
      finding.fingerprint(),
      {Element("h1").Text("Finding " + finding.fingerprint()), facts, FindingElement(finding),
       Element("p")
           .Text("A click selects the repro. ")
           .Add(Link("/findings/" + UrlPart(finding.fingerprint()) + "/repro",
                     "The repro as a file"))});
}

}  // namespace pgresidue::report
