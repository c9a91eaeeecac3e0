// The real binary, as a user runs it, on real PostgreSQL servers.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "absl/strings/match.h"
#include "google/protobuf/json/json.h"
#include "server/testing/testing.h"

namespace pgresidue::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

class CommandsTest : public testing::Test, protected TestService {
 protected:
  Words Call(Words words) const {
    words.insert(words.begin(), Binary());
    if (std::ranges::count(words, "--server") == 0) {
      words.insert(words.end(), {"--state-dir", state_dir()});
    }
    return words;
  }

  Words Verify(Words words) const {
    words.insert(words.begin(), {"verify", "--install", InstalledPostgres(), "--jobs", "1"});
    return Call(words);
  }

  static std::string Output(const Words& argv, int exit_code = 0) {
    Child child(argv);
    EXPECT_EQ(child.Wait(), exit_code) << child.output() << child.errors();
    return child.output();
  }

  static v1::Run RunIn(const std::string& json) {
    v1::Run run;
    EXPECT_EQ(google::protobuf::json::JsonStringToMessage(json, &run), absl::OkStatus());
    return run;
  }

  std::string Put(const std::string& name, std::string_view content) const {
    EXPECT_EQ(WriteFile(folder() / name, content), absl::OkStatus());
    return folder() / name;
  }

  bool IsSearching() const {
    return Eventually([&] {
      Child show(Call({"runs", "show", "1", "--json", "-"}));
      return show.Wait() == 0 && RunIn(show.output()).progress().scenarios() > 0;
    });
  }
};

TEST_F(CommandsTest, APassIsJsonAloneOnStandardOutput) {
  Child verify(Verify({"--scenarios", "40", "--seed", "1", "--label", "a=b", "--json", "-"}));
  EXPECT_EQ(verify.Wait(), 0) << verify.errors();
  EXPECT_EQ(RunIn(verify.output()).stats().scenarios(), 40);
  EXPECT_THAT(verify.errors(), testing::ContainsRegex("PASS: .* Not tested: global tables.\n$"));
  EXPECT_THAT(
      Output(Call({"runs", "list", "--label", "a=b", "--verdict", "pass", "--since", "1h"})),
      HasSubstr("runs/1"));
  EXPECT_THAT(Output(Call({"runs", "list", "--verdict", "fail"})), Not(HasSubstr("runs/1")));
  EXPECT_THAT(Output(Call({"cache", "list"})), HasSubstr("clusters"));
}

TEST_F(CommandsTest, AFindingIsShownReplayedAndAccepted) {
  const std::string fault = Put("fault.sql", kLosesRows);
  const std::string report = folder() / "report.json";
  const std::string known = folder() / "known.json";
  EXPECT_THAT(
      Output(Verify({"--setup-sql", fault, "--fail-fast", "--seed", "1", "--json", report}), 1),
      HasSubstr("\nFAIL: "));
  const v1::Finding finding = RunIn(ReadFile(report).value()).findings(0);
  EXPECT_THAT(Output(Call({"findings", "list"})), HasSubstr(finding.fingerprint()));
  EXPECT_THAT(Output(Call({"findings", "show", finding.fingerprint()})), HasSubstr("End of repro"));

  const Words replay = {"replay", report, "--install", InstalledPostgres()};
  const auto replay_with = [&](Words more) {
    more.insert(more.begin(), replay.begin(), replay.end());
    return Call(more);
  };
  Output(replay_with({}), 0);
  EXPECT_THAT(Output(Call({"runs", "compare", "1", "2"})), HasSubstr("Fixed: 1"));
  Output(replay_with({"--setup-sql", fault}), 1);
  Output(Call({"findings", "accept", finding.fingerprint(), "--known", known, "--reason", "ours"}));
  EXPECT_THAT(Output(replay_with({"--setup-sql", fault, "--known", known, "--verbose"}), 0),
              HasSubstr("ours"));
}

TEST_F(CommandsTest, BadInputExitsWith2) {
  Output(Call({"verify", "--nonsense"}), 2);
  Output(Verify({"--json", folder() / "missing/report.json"}), 2);
  Output(Call({"runs", "show", "1"}), 2);
  EXPECT_THAT(Output(Verify({"--set", "no_such_setting=1", "--seed", "77"}), 2),
              testing::AllOf(HasSubstr("--seed 77"), HasSubstr("no_such_setting")));
}

TEST_F(CommandsTest, AFailedConnectionExitsWith3AndShowsNoPassword) {
  Output(Verify({"--server", address()}), 3);
  Child verify(
      Call({"verify", "--dsn", "password=hunter2 host=" + folder().string(), "--json", "-"}));
  EXPECT_EQ(verify.Wait(), 3);
  EXPECT_EQ(RunIn(verify.output()).verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(verify.output() + verify.errors(), Not(HasSubstr("hunter2")));
}

TEST_F(CommandsTest, CtrlCReportsWhatWasDone) {
  Child verify(Verify({"--duration", "1h"}));
  ASSERT_TRUE(IsSearching());
  const Footprint footprint(verify.pid());
  verify.Signal(SIGINT);
  EXPECT_EQ(verify.Wait(), 3);
  EXPECT_THAT(verify.output(), testing::AllOf(HasSubstr("commits checked"), HasSubstr("--seed ")));
  EXPECT_TRUE(footprint.Vanishes());
}

TEST_F(CommandsTest, ASecondCtrlCLeavesAtOnceAndLeavesNothing) {
  Child verify(Verify({"--duration", "1h"}));
  ASSERT_TRUE(IsSearching());
  const Footprint footprint(verify.pid());
  const pid_t worker = footprint.processes().at(0);
  kill(worker, SIGSTOP);  // So that the first one cannot finish.
  verify.Signal(SIGINT);
  ASSERT_TRUE(Eventually([&] { return absl::StrContains(verify.errors(), "interrupt again"); }));
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  verify.Signal(SIGINT);
  EXPECT_EQ(verify.Wait(), 3);
  kill(worker, SIGCONT);
  EXPECT_TRUE(footprint.Vanishes());
  EXPECT_THAT(Output(Call({"runs", "list"})), HasSubstr("INCONCLUSIVE"));
}

TEST_F(CommandsTest, ARemoteVerifyOutlastsARestartOfTheService) {
  Start();
  Child verify(Verify({"--server", address(), "--scenarios", "40", "--seed", "1"}));
  ASSERT_TRUE(Eventually([&] { return absl::StrContains(verify.errors(), "starting"); }));
  Kill();
  Start();
  EXPECT_EQ(verify.Wait(), 0) << verify.errors();
  EXPECT_THAT(verify.errors(), HasSubstr("starts again"));
}

}  // namespace
}  // namespace pgresidue::cli
