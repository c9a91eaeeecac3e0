#include "report/documents/report.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "base/files.h"
#include "google/protobuf/json/json.h"

namespace pgresidue::report {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string Testdata(const std::string& name) {
  return ReadFile("report/documents/testdata/" + name).value_or("");
}

v1::Run Example(const std::string& name) {
  v1::Run run;
  EXPECT_TRUE(google::protobuf::json::JsonStringToMessage(Testdata(name + ".json"), &run).ok());
  return run;
}

TEST(Report, MatchesTheGoldenFiles) {
  for (const std::string name : {"fail", "benchmark"}) {
    const v1::Run run = Example(name);
    const std::string rerun =
        name == "fail" ? "pgresidue verify --patch 'a <b>.patch' --seed 42" : "";
    for (const auto& [file, text] : {std::pair(name + ".xml", JunitReport(run, rerun)),
                                     {name + ".md", MarkdownReport(run, rerun)},
                                     {name + ".txt", TextReport(run, rerun)},
                                     {name + ".html", HtmlReport(run, rerun)}}) {
      EXPECT_EQ(text, Testdata(file)) << "the new " << file << " is among the test's outputs";
      const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
      EXPECT_TRUE(outputs == nullptr ||
                  WriteFile(std::filesystem::path(outputs) / file, text).ok());
    }
  }
}

TEST(Report, JunitIsGreenOnlyForAPass) {
  const auto totals = [](v1::Run::State state, v1::Verdict verdict) {
    v1::Run run;
    run.set_state(state);
    run.set_verdict(verdict);
    (*run.mutable_stats()->mutable_checks_by_property())["no-crash"] = 5;
    return JunitReport(run, "");
  };
  EXPECT_THAT(totals(v1::Run::STATE_FINISHED, v1::VERDICT_PASS),
              HasSubstr(R"(tests="2" failures="0" errors="0" time="0.000" skipped="0")"));
  EXPECT_THAT(totals(v1::Run::STATE_FINISHED, v1::VERDICT_FAIL), HasSubstr(R"(failures="1")"));
  constexpr std::string_view kNoConclusion = R"(errors="1" time="0.000" skipped="1")";
  EXPECT_THAT(totals(v1::Run::STATE_FINISHED, v1::VERDICT_INCONCLUSIVE), HasSubstr(kNoConclusion));
  for (const auto state : {v1::Run::STATE_REFUSED, v1::Run::STATE_RUNNING, v1::Run::STATE_QUEUED}) {
    EXPECT_THAT(totals(state, v1::VERDICT_UNSPECIFIED), HasSubstr(kNoConclusion));
  }
}

TEST(Report, BytesThatAreNotTextAreSpelledOut) {
  using namespace std::string_literals;
  v1::Run run = Example("fail");
  run.mutable_findings(0)->set_server_log("<\0|\x1b|\xff|\xed\xa0\x80|\xef\xbf\xbf|\xc2\x9b|\r|é"s);
  for (const auto render : {JunitReport, MarkdownReport, TextReport, HtmlReport}) {
    EXPECT_THAT(render(run, ""), HasSubstr(R"(\x00|\x1b|?|???|\uffff|\u009b|\x0d|é)"));
  }
}

TEST(Report, MarkdownKeepsToTwentyReprosButNamesEveryFinding) {
  v1::Run run;
  for (int number = 1; number <= 21; ++number) {
    v1::Finding& finding = *run.add_findings();
    finding.set_fails_run(true);
    finding.set_repro_sql("SELECT " + std::to_string(number) + ";");
  }
  EXPECT_THAT(MarkdownReport(run, ""), HasSubstr("SELECT 20;"));
  EXPECT_THAT(MarkdownReport(run, ""), HasSubstr("### 21."));
  EXPECT_THAT(MarkdownReport(run, ""), Not(HasSubstr("SELECT 21;")));
  EXPECT_THAT(HtmlReport(run, ""), HasSubstr("SELECT 21;"));
}

}  // namespace
}  // namespace pgresidue::report
