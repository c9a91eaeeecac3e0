// The life of runs, on the real binary, a real channel and real PostgreSQL servers.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/util/time_util.h"
#include "server/testing/testing.h"

namespace pgresidue {
namespace {

using testing::Contains;
using testing::HasSubstr;
using Empty = google::protobuf::Empty;

class ServiceTest : public testing::Test, protected TestService {};

TEST_F(ServiceTest, RunsAVerificationAndNumbersItsEvents) {
  Start();
  v1::CreateRunRequest request;
  *request.mutable_run() = ShortRun(40);
  request.set_request_id("once");
  const v1::Run created = client().Call<v1::Run>("CreateRun", request).value();
  EXPECT_EQ(client().Call<v1::Run>("CreateRun", request).value().name(), created.name());

  const std::vector<v1::RunEvent> events = Watch(created.name());
  for (int i = 0; i < std::ssize(events); ++i) EXPECT_EQ(events[i].number(), i + 1);
  const v1::Run& ended = events.back().ended();
  EXPECT_EQ(ended.verdict(), v1::VERDICT_PASS) << ended.reason();
  EXPECT_EQ(ended.stats().scenarios(), request.run().spec().verification().scenarios());
  EXPECT_EQ(Get(created.name()).reason(), ended.reason());

  EXPECT_EQ(Watch(created.name(), 2).at(0).number(), 3);
  EXPECT_EQ(Watch(created.name(), events.back().number()).size(), 0);
  EXPECT_EQ(Footprint(process().pid()).processes().size(), 0);
}

TEST_F(ServiceTest, RefusesInputThatProvesWrongInTheWorker) {
  Start();
  v1::Run run = ShortRun();
  run.mutable_spec()->mutable_subject()->mutable_target()->set_install(folder());
  run.mutable_spec()->mutable_verification()->clear_seed();
  const v1::Run ended = Await(Create(run));
  EXPECT_EQ(ended.state(), v1::Run::STATE_REFUSED);
  EXPECT_THAT(ended.reason(), HasSubstr(folder()));
  EXPECT_TRUE(ended.spec().verification().has_seed());
  EXPECT_LE(ended.seed(), UINT32_MAX);
}

TEST_F(ServiceTest, BoundsTheQueueAndCancels) {
  Start({"--max-queued", "1"});
  const std::string running = Create(LongRun());
  AwaitSearching(running);
  const std::string queued = Create(LongRun());
  v1::CreateRunRequest third;
  *third.mutable_run() = LongRun();
  EXPECT_TRUE(absl::IsResourceExhausted(client().Call<v1::Run>("CreateRun", third).status()));
  v1::DeleteRunRequest deletion;
  deletion.set_name(running);
  EXPECT_TRUE(absl::IsFailedPrecondition(client().Call<Empty>("DeleteRun", deletion).status()));

  const Footprint footprint(process().pid());
  ASSERT_GT(footprint.clusters(), 0);
  ASSERT_EQ(Cancel(queued), absl::OkStatus());
  ASSERT_EQ(Cancel(running), absl::OkStatus());
  EXPECT_EQ(Await(queued).starts(), 0);
  const v1::Run ended = Await(running);
  EXPECT_TRUE(ended.cancelled());
  EXPECT_EQ(ended.verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_GT(ended.stats().scenarios(), 0);
  EXPECT_TRUE(footprint.Vanishes());
  EXPECT_EQ(client().Call<Empty>("DeleteRun", deletion).status(), absl::OkStatus());
  EXPECT_TRUE(absl::IsNotFound(Cancel(running)));
}

TEST_F(ServiceTest, AnExclusiveRunHasTheMachineToItself) {
  Start({"--max-runs", "3"});
  const v1::Run shared = ShortRun();
  v1::Run exclusive = shared;
  exclusive.set_exclusive(true);
  const Words names = {Create(shared), Create(shared), Create(exclusive), Create(shared)};
  std::vector<v1::Run> runs(names.size());
  std::ranges::transform(names, runs.begin(), [&](const auto& name) { return Await(name); });
  EXPECT_LT(runs[1].start_time(), runs[0].end_time());
  EXPECT_GE(runs[2].start_time(), std::max(runs[0].end_time(), runs[1].end_time()));
  EXPECT_GE(runs[3].start_time(), runs[2].end_time());
}

TEST_F(ServiceTest, ADeadWorkerMakesItsRunInconclusive) {
  Start();
  const std::string name = Create(LongRun());
  AwaitSearching(name);
  const Footprint footprint(process().pid());
  ASSERT_GT(footprint.clusters(), 0);
  kill(footprint.processes().at(0), SIGKILL);
  const v1::Run ended = Await(name);
  EXPECT_EQ(ended.verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(ended.reason(), HasSubstr("signal 9"));
  EXPECT_TRUE(footprint.Vanishes());
  EXPECT_EQ(Await(Create(ShortRun())).stats().scenarios(), 1);
}

TEST_F(ServiceTest, AStoppedWorkerMakesItsRunInconclusive) {
  Start();
  const std::string name = Create(LongRun());
  AwaitSearching(name);
  const Footprint footprint(process().pid());
  kill(footprint.processes().at(0), SIGSTOP);
  EXPECT_THAT(Await(name).reason(), HasSubstr("stopped by a signal"));
  EXPECT_TRUE(footprint.Vanishes());
}

TEST_F(ServiceTest, EachLimitEndsARunWithItsCause) {
  const v1::Run endless = ShortRun(1'000'000);
  for (const Words& limit : {Words{"--max-run-time", "1s", "time limit of 1s"},
                             Words{"--max-run-memory", "1MB", "MB of memory"},
                             Words{"--max-run-disk", "1MB", "MB of disk space"}}) {
    Start({limit[0], limit[1]});
    const v1::Run ended = Await(Create(endless));
    EXPECT_EQ(ended.verdict(), v1::VERDICT_INCONCLUSIVE);
    EXPECT_THAT(ended.reason(), HasSubstr(limit[2]));
  }
}

TEST_F(ServiceTest, ARestartAfterKillLosesNothingAndLeavesNothing) {
  Start();
  const std::string running = Create(LongFailingRun());
  v1::Run with_password = LongRun();
  v1::Connection& dsn =
      *with_password.mutable_spec()->mutable_subject()->mutable_target()->mutable_dsn();
  (*dsn.mutable_parameters())["host"] = folder();
  (*dsn.mutable_secrets())["password"] = "hunter2";
  const std::string secret = Create(with_password);
  for (const char* credentials : {"hunter2", "me:hunter2", "me:a/hunter2"}) {
    v1::Run from_git;
    from_git.mutable_spec()->mutable_subject()->mutable_target()->set_source(
        absl::StrCat("https://", credentials, "@git.invalid/pg#main"));
    const std::string name = Create(from_git);
    ASSERT_EQ(Cancel(name), absl::OkStatus());
    EXPECT_EQ(Get(name).spec().subject().target().source(), "https://***@git.invalid/pg#main");
  }
  const std::string queued = Create(ShortRun());
  ASSERT_TRUE(Eventually([&] { return Get(running).findings_size() > 0; }));
  const std::string fingerprint = Get(running).findings(0).fingerprint();
  const Footprint footprint(process().pid());
  ASSERT_GT(footprint.clusters(), 0);
  Kill();
  EXPECT_TRUE(footprint.Vanishes());
  EXPECT_FALSE(absl::StrContains(process().errors(), "hunter2"));
  for (const auto& file : std::filesystem::directory_iterator(state_dir() + "/store")) {
    EXPECT_FALSE(absl::StrContains(ReadFile(file).value(), "hunter2")) << file;
  }

  Start();
  EXPECT_THAT(Await(secret).reason(), HasSubstr("password"));
  EXPECT_EQ(Get(secret).verdict(), v1::VERDICT_INCONCLUSIVE);
  ASSERT_TRUE(Eventually([&] { return Get(running).starts() == 2; }));
  ASSERT_EQ(Cancel(running), absl::OkStatus());
  const v1::Run ended = Await(running);
  EXPECT_EQ(ended.verdict(), v1::VERDICT_FAIL);
  EXPECT_THAT(ended.findings(),
              Contains(testing::Property(&v1::Finding::fingerprint, fingerprint)));
  EXPECT_EQ(Await(queued).stats().scenarios(), 1);
}

TEST_F(ServiceTest, SigtermLetsARunFinishAndKeepsTheQueue) {
  Start();
  const std::string running = Create(ShortRun());
  const std::string queued = Create(LongRun());
  ASSERT_TRUE(Eventually([&] { return Get(running).starts() == 1; }));
  process().Signal(SIGTERM);
  EXPECT_EQ(process().Wait(), 0);

  Start({"--drain", "0"});
  ASSERT_EQ(Get(running).stats().scenarios(), 1) << Get(running).DebugString();
  EXPECT_EQ(Get(running).starts(), 1);
  AwaitSearching(queued);
  process().Signal(SIGTERM);
  EXPECT_EQ(process().Wait(), 0);
  Start();
  EXPECT_TRUE(Eventually([&] { return Get(queued).starts() == 2; }));
}

TEST_F(ServiceTest, GoesOnAfterItsStoreCouldNotGrow) {
  Start();
  const std::string name = Create(LongRun());
  // The limit holds for the log too, which polling would fill on a slow machine.
  v1::WatchRunRequest watch;
  watch.set_name(name);
  v1::RunEvent event;
  const auto until_searching = [&](std::string_view bytes) -> absl::Status {
    RETURN_IF_ERROR(Client::Parse(bytes, event));
    return event.progress().scenarios() > 0 ? absl::CancelledError("") : absl::OkStatus();
  };
  client()
      .Exchange("WatchRun", watch.SerializeAsString(), std::chrono::minutes(5), {until_searching})
      .IgnoreError();
  ASSERT_GT(event.progress().scenarios(), 0);
  const auto limit_files = [&](rlim_t bytes) {
    const rlimit limit = {bytes, RLIM_INFINITY};
    return prlimit(process().pid(), RLIMIT_FSIZE, &limit, nullptr);
  };
  // Less than the store's tables, or a checkpoint would make room.
  if (limit_files(32 << 10) != 0) {
    GTEST_SKIP() << "this kernel does not let us limit the service's files";
  }
  EXPECT_TRUE(Eventually([&] { return absl::StrContains(process().errors(), "store_failed"); }));
  limit_files(RLIM_INFINITY);
  ASSERT_TRUE(Eventually([&] { return Get(name).has_end_time(); }));
  EXPECT_EQ(Get(name).verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(Get(name).reason(), HasSubstr("pgresidue.db"));
  EXPECT_EQ(Await(Create(ShortRun())).stats().scenarios(), 1);
}

TEST_F(ServiceTest, ASecondServeIsRefusedAndOtherCommandsShareTheStore) {
  Start();
  Child second({Binary(), "serve", "--state-dir", state_dir()});
  EXPECT_EQ(second.Wait(), 2);
  EXPECT_THAT(second.errors(), HasSubstr("another `pgresidue serve`"));

  const std::string name = Create(LongRun());
  Child cancel({Binary(), "runs", "cancel", name, "--state-dir", state_dir()});
  EXPECT_EQ(cancel.Wait(), 0) << cancel.errors();
  EXPECT_TRUE(Get(name).cancelled());
}

TEST_F(ServiceTest, GrpcurlWorksByReflectionAlone) {
  Start();
  const auto call = [&](const std::string& method, const std::string& json) {
    Child grpcurl(
        {InstalledPostgres() + "/bin/grpcurl", "-plaintext", "-d", json, address(), method});
    EXPECT_EQ(grpcurl.Wait(), 0) << grpcurl.errors();
    return grpcurl.output();
  };
  const std::string service = "pgresidue.v1.VerifierService/";
  EXPECT_THAT(call("grpc.health.v1.Health/Check", "{}"), HasSubstr("\"SERVING\""));
  EXPECT_THAT(call(service + "CreateRun",
                   absl::StrCat(R"({"run": {"spec": {"verification": {"scenarios": 1},)",
                                R"("subject": {"target": {"install": ")", InstalledPostgres(),
                                R"("}}}}})")),
              HasSubstr("runs/1"));
  EXPECT_THAT(call(service + "WatchRun", R"({"name": "runs/1"})"), HasSubstr("STATE_FINISHED"));
  EXPECT_THAT(call(service + "ListRuns", "{}"), HasSubstr("runs/1"));
}

TEST_F(ServiceTest, AFileGivesFindingsButNeverChoosesTheServers) {
  Start();
  v1::CreateRunRequest request;
  v1::Run& run = *request.mutable_run();
  run.mutable_spec()->mutable_finding_replay();
  v1::EarlierRun& earlier = *run.add_earlier();
  for (const char* fingerprint : {"aa", "bb"}) {
    v1::Finding& finding = *earlier.mutable_saved()->add_findings();
    finding.set_fingerprint(fingerprint);
    finding.mutable_scenario()->add_steps()->add_parts()->set_sql("SELECT 1");
  }
  const auto problem = [&] {
    return std::string(client().Call<v1::Run>("CreateRun", request).status().message());
  };
  EXPECT_THAT(problem(), HasSubstr("does not say where"));
  earlier.mutable_saved()->mutable_spec()->mutable_subject()->set_no_patch(true);
  EXPECT_THAT(problem(), HasSubstr("made with: --no-patch"));

  *run.mutable_spec()->mutable_subject() = ShortRun().spec().subject();
  earlier.set_fingerprint_prefix("c");
  EXPECT_THAT(problem(), HasSubstr("no finding with the fingerprint c"));
  earlier.set_fingerprint_prefix("b");
  const v1::Run created = client().Call<v1::Run>("CreateRun", request).value();
  ASSERT_EQ(created.spec().finding_replay().findings_size(), 1);
  EXPECT_EQ(created.spec().finding_replay().findings(0).fingerprint(), "bb");
  EXPECT_EQ(created.earlier_size(), 0);
}

}  // namespace
}  // namespace pgresidue
