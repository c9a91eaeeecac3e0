// What the user reads. To accept a changed summary, copy the file that the failure names.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/files.h"
#include "clients/cli/fault_report.h"
#include "clients/cli/output.h"
#include "clients/cli/progress.h"
#include "clients/cli/rerun.h"
#include "clients/cli/summary.h"
#include "google/protobuf/text_format.h"

namespace pgresidue::cli {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string Data(const std::string& name) { return "clients/cli/testdata/" + name; }

v1::Run Sample(const std::string& name) {
  v1::Run run;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      ReadFile(Data(name + ".textproto")).value(), &run));
  return run;
}

void ExpectGolden(const std::string& name, const std::string& text) {
  const std::string golden = ReadFile(Data(name)).value_or("");
  if (text == golden) return;
  const std::string actual = testing::TempDir() + name;
  EXPECT_EQ(text, golden) << "the text is in " << actual << ": " << WriteFile(actual, text);
}

TEST(SummaryTest, MatchesTheGoldenFiles) {
  for (const std::string name : {"fail", "pass", "refused"}) {
    const v1::Run run = Sample(name);
    ExpectGolden(name + ".txt", Summary(run, {.rerun = RerunCommand(run, {})}));
  }
  ExpectGolden("fail_verbose.txt", Summary(Sample("fail"), {.verbose = true}));
}

TEST(JsonTest, HasThePromisedNamesEvenWhenEmpty) {
  v1::Run run;
  run.mutable_stats();
  for (const char* part :
       {R"("verdict": "VERDICT_UNSPECIFIED")", R"("seed": "0")", R"("findings": [])",
        R"("scenarios": "0")", R"("commitsChecked": "0")", R"("searchSeconds": 0)"}) {
    EXPECT_THAT(ToJson(run), HasSubstr(part));
  }
}

TEST(OutputTest, ShowsControlCharacters) {
  EXPECT_EQ(Printable("a\x1b[2J\tb\r\n\rc"), "a\\x1b[2J\tb\n\\x0dc");
}

std::string ProgressOfAnHour(int columns) {
  std::string text;
  ProgressDisplay display([&](std::string_view part) { text += part; }, [&] { return columns; });
  v1::RunEvent event;
  event.mutable_progress()->set_phase("searching");
  for (int second = 0; second < 3600; ++second) {
    event.mutable_progress()->set_fraction(second / 3600.0);
    event.mutable_progress()->set_scenarios(second);
    display.Show(event, ProgressDisplay::Clock::time_point(second * 1s));
  }
  display.Clear();
  return text;
}

TEST(ProgressTest, IsAFewPlainLinesWithoutATerminal) {
  const std::string text = ProgressOfAnHour(0);
  EXPECT_THAT(std::ranges::count(text, '\n'), testing::AllOf(testing::Gt(10), testing::Lt(30)));
  EXPECT_EQ(text.find_first_of("\r\x1b"), std::string::npos);
}

TEST(ProgressTest, IsOneLineThatFitsATerminal) {
  const std::string text = ProgressOfAnHour(38);
  EXPECT_EQ(std::ranges::count(text, '\n'), 0);
  EXPECT_THAT(text, HasSubstr("\r\x1b[K[##########          ]  50% searching\r"));
  EXPECT_THAT(text, testing::EndsWith("\r\x1b[K"));
}

TEST(FaultReportTest, CountsOnlyThePatchsOwnFailingFindings) {
  v1::Run run = Sample("fail");
  v1::FaultReport report;
  report.set_seed(42);
  report.set_regress("on-commit");
  *report.mutable_control() = TrialOf(Sample("pass"));
  v1::FaultResult& caught = *report.add_faults();
  caught.mutable_fault()->set_name("copy_not_recorded");
  caught.set_regress_tests(5);
  caught.add_regress_failures("temp");
  *caught.add_trials() = TrialOf(run);
  run.mutable_findings(0)->set_origin(v1::ORIGIN_UNKNOWN);
  *caught.add_trials() = TrialOf(run);
  EXPECT_EQ(ExitCode(report), 0);

  v1::FaultResult& missed = *report.add_faults();
  missed.mutable_fault()->set_name("subtle");
  missed.set_regress_tests(5);
  missed.add_regress_failures("on_commit_filter");
  run.mutable_findings(1)->set_fails_run(false);
  run.set_verdict(v1::VERDICT_INCONCLUSIVE);
  *missed.add_trials() = TrialOf(run);
  EXPECT_EQ(ExitCode(report), 3);
  missed.mutable_trials(0)->CopyFrom(TrialOf(Sample("pass")));
  EXPECT_EQ(ExitCode(report), 1);
  AddTotals(report);
  ExpectGolden("faults.txt", FaultTable(report));

  report.mutable_faults()->RemoveLast();
  *report.mutable_control() = TrialOf(Sample("fail"));
  EXPECT_EQ(ExitCode(report), 1);
}

}  // namespace
}  // namespace pgresidue::cli
