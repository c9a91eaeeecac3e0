// The lists of runs and of findings, with their filters.

#include <set>

#include "absl/strings/str_format.h"
#include "report/format.h"
#include "report/kinds.h"
#include "report/names.h"
#include "report/site/frame.h"

namespace pgresidue::report {
namespace {

Element Choice(const Query& query, const char* name, const std::vector<std::string>& values) {
  Element select("select", {{"name", name}});
  select.Add(Element("option", {{"value", ""}}).Text("any"));
  for (const std::string& value : values) {
    Element::Attributes attributes;
    if (ParameterOf(query, name) == value) attributes.emplace_back("selected", "");
    select.Add(Element("option", attributes).Text(value));
  }
  return Element("label").Text(name).Add(select);
}

Element FilterForm(const char* path, const Query& query, const Element& choice) {
  Element form("form", {{"action", path}});
  for (const auto& [name, hint] : {std::pair("target", ""),
                                   {"label", "key=value"},
                                   {"since", "YYYY-MM-DD"},
                                   {"until", "YYYY-MM-DD"}}) {
    const std::string input =
        Element("input",
                {{"name", name}, {"placeholder", hint}, {"value", ParameterOf(query, name)}})
            .ToString();
    // It has no end tag.
    form.Add(Element("label").Text(name).AddTrusted(input.substr(0, input.rfind("</"))));
  }
  return form.Add(choice).Add(Element("button").Text("Filter"));
}

}  // namespace

std::string RunListPage(const std::vector<v1::Run>& runs, const Query& query,
                        const std::string& next) {
  std::vector<std::vector<Element>> rows;
  rows.reserve(runs.size());
  for (const v1::Run& run : runs) {
    rows.push_back({Link("/" + run.name(), run.name()), OutcomeLink(run),
                    Words(UtcTime(run.create_time())), Words(TraitsOf(run.spec()).command),
                    Words(TargetName(run)), Words(Labels(run))});
  }
  return Frame("Runs", {Element("h1").Text("Runs"),
                        FilterForm("/runs", query,
                                   Choice(query, "verdict", {"pass", "fail", "inconclusive"})),
                        TableOf({"Run", "Result", "Created, UTC", "Job", "Target", "Labels"}, rows),
                        Pager("/runs", query, next)});
}

std::string BenchmarkListPage(const std::vector<v1::Run>& runs, const Query& query,
                              const std::string& next) {
  std::set<std::pair<std::string, std::string>> seen;
  std::vector<std::vector<Element>> rows;
  for (const v1::Run& run : runs) {
    for (const v1::BenchmarkCell& cell : run.benchmark().cells()) {
      if (!seen.emplace(TargetForFilters(run), cell.name()).second) continue;
      rows.push_back(
          {Element("span").Add(Link(
               Address("/benchmarks", {{"target", TargetForFilters(run)}, {"cell", cell.name()}}),
               cell.name())),
           Words(absl::StrFormat("%.2f", cell.ratio())), Words(TargetForFilters(run)),
           Link("/" + run.name(), UtcTime(run.create_time()))});
    }
  }
  return Frame("Benchmarks", {Element("h1").Text("Benchmarks"),
                              TableOf({"Cell", "Latest ratio", "Target", "Measured, UTC"}, rows),
                              Pager("/benchmarks", query, next)});
}

std::string FindingListPage(const std::vector<v1::FindingRecord>& records, const Query& query,
                            const std::string& next) {
  std::vector<std::vector<Element>> rows;
  rows.reserve(records.size());
  for (const v1::FindingRecord& record : records) {
    const v1::Finding& finding = record.finding();
    rows.push_back(
        {Link("/findings/" + UrlPart(finding.fingerprint()), finding.fingerprint()),
         Element("b", {{"class", "mark " + StateOf(record.state())}}).Text(StateOf(record.state())),
         Words(finding.property()), Words(finding.summary()), Words(Grouped(record.run_count())),
         Words(UtcTime(record.last_time()))});
  }
  return Frame(
      "Findings",
      {Element("h1").Text("Findings"),
       FilterForm("/findings", query, Choice(query, "state", {"open", "known", "fixed"})),
       TableOf({"Fingerprint", "State", "Property", "Summary", "Runs", "Last seen, UTC"}, rows),
       Pager("/findings", query, next)});
}

}  // namespace pgresidue::report
