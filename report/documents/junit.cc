#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "report/documents/markup.h"
#include "report/documents/page.h"
#include "report/documents/report.h"
#include "report/finding.h"
#include "report/format.h"
#include "report/kinds.h"
#include "report/phrases.h"
#include "report/summary.h"

namespace pgresidue::report {
namespace {

// The names of the elements that say how a test case went. One that passed has only its output.
constexpr std::string_view kPassed = "system-out";
constexpr std::string_view kFailure = "failure";
constexpr std::string_view kError = "error";
constexpr std::string_view kSkipped = "skipped";

struct Case {
  std::string group;
  std::string name;
  std::string_view result;
  std::string message;
  std::string details;
};

void AddProperties(const v1::Run& run, std::vector<Case>& cases) {
  const bool concluded = run.verdict() == v1::VERDICT_PASS || run.verdict() == v1::VERDICT_FAIL;
  std::map<std::string, Case> properties;
  for (const auto& [name, checks] : run.stats().checks_by_property()) {
    properties[name] = {"properties", name, checks > 0 && concluded ? kPassed : kSkipped,
                        Counted(checks, "check") + (concluded ? "" : ", but no conclusion")};
  }
  for (const v1::Finding& finding : run.findings()) {
    if (!finding.fails_run()) continue;
    Case& property = properties[finding.property()];
    // CI systems show one failure for a case, so it holds all of the property's findings.
    if (property.result != kFailure) {
      property = {"properties", finding.property(), kFailure, finding.summary()};
    }
    absl::StrAppend(&property.details, property.details.empty() ? "" : "\n",
                    FindingInFull(finding));
  }
  for (const auto& [name, property] : properties) cases.push_back(property);
  for (const v1::Finding& finding : run.findings()) {
    if (finding.fails_run()) continue;
    cases.push_back({"accepted", absl::StrCat(finding.property(), " ", finding.fingerprint()),
                     kSkipped, absl::StrCat(Standing(finding), ": ", finding.summary()),
                     FindingInFull(finding)});
  }
}

void AddUntested(const v1::Evidence& evidence, std::vector<Case>& cases) {
  const auto& kinds = evidence.untested_table_kinds();
  for (const auto& [kind, why] : std::map(kinds.begin(), kinds.end())) {
    cases.push_back({"untested", kind + " tables", kSkipped, why});
  }
  for (const std::string& name : evidence.skipped()) {
    cases.push_back({"untested", name, kSkipped, "left out by --skip"});
  }
  for (const std::string& name : evidence.step_kinds_not_run()) {
    cases.push_back({"untested", name, kSkipped, "it never ran"});
  }
}

Case RegressCase(const v1::RegressResult& regress) {
  std::vector<std::string> broken;
  for (const std::string& test : regress.target_failures()) {
    if (std::ranges::count(regress.baseline_failures(), test) == 0) broken.push_back(test);
  }
  if (broken.empty()) return {"regress", "suite", kPassed, Counted(regress.tests(), "test")};
  return {"regress", "suite", kFailure,
          "failed on the target alone: " + absl::StrJoin(broken, ", ")};
}

Case BenchmarkCase(const v1::BenchmarkCell& cell, const v1::Benchmark& asked) {
  const v1::Interval& ratio = cell.ratio_interval();
  Case measured = {"benchmark", cell.name(), kPassed,
                   absl::StrFormat("%.3f times the baseline's rate (%.3f to %.3f)", cell.ratio(),
                                   ratio.low(), ratio.high())};
  if (asked.has_fail_below() && ratio.low() < asked.fail_below()) {
    const bool is_shown = ratio.high() < asked.fail_below();
    measured.result = is_shown ? kFailure : kError;
    absl::StrAppend(&measured.message, is_shown ? ", below " : ", too noisy to tell from ",
                    asked.fail_below());
  }
  return measured;
}

// Whatever the other cases show, this one is green only if the run passed.
Case VerdictCase(const v1::Run& run) {
  Case verdict = {"run", "verdict", kError, absl::StrCat(Outcome(run), ": ", BriefReason(run))};
  if (run.verdict() == v1::VERDICT_PASS) verdict.result = kPassed;
  if (run.verdict() == v1::VERDICT_FAIL) verdict.result = kFailure;
  if (run.reason() != BriefReason(run)) verdict.details = run.reason();
  return verdict;
}

Element ToElement(const Case& test) {
  Element::Attributes attributes;
  if (test.result != kPassed) attributes.emplace_back("message", test.message);
  Element result(test.result, attributes);
  return Element("testcase", {{"classname", "pgresidue." + test.group}, {"name", test.name}})
      .Add(result.Text(test.details.empty() ? test.message : test.details));
}

Element Properties(const v1::Run& run) {
  Element properties("properties");
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) properties.Add(Element("property", {{"name", name}, {"value", value}}));
  };
  add("run", run.name());
  add("target", run.target().title());
  add("baseline", run.baseline().title());
  if (TraitsOf(run.spec()).has_seed) add("seed", absl::StrCat(run.seed()));
  add("shards", Shards(run));
  for (const auto& [key, value] : std::map(run.labels().begin(), run.labels().end())) {
    add("label." + key, value);
  }
  return properties;
}

absl::Time TimeOf(const google::protobuf::Timestamp& time) {
  return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

// A run that was merged, or brought from another service, ended here long after its work did.
double Seconds(const v1::Run& run) {
  if (run.stats().search_seconds() > 0) return run.stats().search_seconds();
  if (!run.has_start_time() || !run.has_end_time()) return 0;
  return std::max(0.0, absl::ToDoubleSeconds(TimeOf(run.end_time()) - TimeOf(run.start_time())));
}

}  // namespace

std::string JunitReport(const v1::Run& run, const std::string& rerun) {
  std::vector<Case> cases = {VerdictCase(run)};
  AddProperties(run, cases);
  AddUntested(run.evidence(), cases);
  if (const std::vector<std::string> incidents = Incidents(run); !incidents.empty()) {
    cases.push_back({"untested", "incidents", kSkipped, absl::StrJoin(incidents, "\n")});
  }
  if (run.has_regress()) cases.push_back(RegressCase(run.regress()));
  for (const v1::BenchmarkCell& cell : run.benchmark().cells()) {
    cases.push_back(BenchmarkCase(cell, run.spec().benchmark()));
  }

  const auto count = [&](std::string_view result) {
    return absl::StrCat(std::ranges::count(cases, result, &Case::result));
  };
  Element::Attributes totals = {
      {"name", "pgresidue" + (run.has_target() ? ": " + run.target().title() : "")},
      {"tests", absl::StrCat(cases.size())},
      {"failures", count(kFailure)},
      {"errors", count(kError)},
      {"time", absl::StrFormat("%.3f", Seconds(run))}};
  Element suites("testsuites", totals);
  totals.emplace_back("skipped", count(kSkipped));
  if (run.has_create_time()) {
    totals.emplace_back(
        "timestamp",
        absl::FormatTime("%Y-%m-%d%ET%H:%M:%S", TimeOf(run.create_time()), absl::UTCTimeZone()));
  }
  Element suite("testsuite", totals);
  suite.Add(Properties(run));
  for (const Case& test : cases) suite.Add(ToElement(test));
  suite.Add(Element("system-out").Text(Summary(run, {.rerun = rerun})));
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" + suites.Add(suite).ToString();
}

}  // namespace pgresidue::report
