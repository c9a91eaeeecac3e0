#include "server/store/store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "base/files.h"
#include "base/frames.h"
#include "server/history/comparison.h"
#include "server/store/store_format.h"

namespace pgresidue {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

v1::Finding Finding(const std::string& fingerprint, bool fails = true) {
  v1::Finding finding;
  finding.set_fingerprint(fingerprint);
  finding.set_fails_run(fails);
  finding.set_repro_sql("SELECT 1;");
  return finding;
}

Ending EndingWith(v1::Verdict verdict, const std::vector<v1::Finding>& findings = {}) {
  Ending ending;
  ending.result.set_verdict(verdict);
  ending.result.mutable_findings()->Assign(findings.begin(), findings.end());
  return ending;
}

class StoreTest : public testing::Test {
 protected:
  RunId Add(const NewRun& run = {}) { return store_->Create(run, kServeOwner, 0).value().id; }

  RunId AddEnded(const Ending& ending, const NewRun& run = {}) {
    const RunId id = Add(run);
    EXPECT_EQ(store_->End(id, ending), absl::OkStatus());
    return id;
  }

  std::vector<std::string> Listed(const v1::RunFilter& filter = {}, int page_size = 7) {
    std::vector<std::string> names;
    for (std::int64_t before = Store::kFirstPage; before != 0;) {
      const auto page = store_->ListRuns(filter, before, page_size).value();
      EXPECT_LE(page.items.size(), page_size);
      for (const v1::Run& run : page.items) names.push_back(run.name());
      before = page.next;
    }
    return names;
  }

  std::vector<v1::FindingRecord> Findings(const v1::RunFilter& filter = {}, RunId run = 0) {
    return store_->ListFindings(filter, run, "", Store::kFirstPage, 100).value().items;
  }

  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  std::filesystem::path path_ = folder_.path() / "store";
  std::unique_ptr<Store> store_ = Store::Open(path_).value();
};

TEST_F(StoreTest, MigratesVersion1AndKeepsItsRuns) {
  const std::filesystem::path old = folder_.path() / "old";
  std::filesystem::create_directory(old);
  ASSERT_EQ(Database::Open(old / "pgresidue.db")
                .value()
                ->Script(ReadFile("server/store/testdata/store_version_1.sql").value()),
            absl::OkStatus());
  store_ = Store::Open(old).value();
  const v1::Run run = store_->Get(1).value();
  EXPECT_EQ(run.verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(run.seed(), 42);
  EXPECT_EQ(run.findings(0).repro_sql(), "SELECT 1;");
  EXPECT_EQ(store_->Tokens().value().size(), 0);
  EXPECT_EQ(Add(), 2);
}

TEST_F(StoreTest, RefusesANewerStoreUntouched) {
  store_.reset();
  const std::filesystem::path file = path_ / "pgresidue.db";
  ASSERT_EQ(Database::Open(file).value()->Script("PRAGMA user_version = 99"), absl::OkStatus());
  const std::string before = ReadFile(file).value();
  const absl::Status status = Store::Open(path_).status();
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
  EXPECT_THAT(status.message(), HasSubstr("version 99"));
  EXPECT_TRUE(ReadFile(file).value() == before);
}

TEST_F(StoreTest, ManyOpenANewStoreAndWriteAtOnce) {
  const std::filesystem::path shared = folder_.path() / "shared";
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        EXPECT_EQ(Store::Open(shared).value()->Create({}, 5, 0).status(), absl::OkStatus());
      });
    }
  }
  store_ = Store::Open(shared).value();
  EXPECT_EQ(Listed().size(), 8);
}

TEST_F(StoreTest, FiltersAgreeWithAScanOfEveryRun) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  std::vector<v1::Run> runs;
  for (int i = 0; i < 120; ++i) {
    NewRun run = {.target = random() % 2 == 0 ? "18" : "15"};
    run.run.set_named_target(run.target);
    (*run.run.mutable_labels())["n"] = std::to_string(random() % 4);
    runs.push_back(store_->Get(AddEnded(EndingWith(v1::Verdict(1 + random() % 3)), run)).value());
  }
  for (int trial = 0; trial < 100; ++trial) {
    v1::RunFilter filter;
    if (random() % 2 == 0) filter.set_verdict(v1::Verdict(1 + random() % 3));
    if (random() % 2 == 0) filter.set_target("15");
    if (random() % 2 == 0) (*filter.mutable_labels())["n"] = std::to_string(random() % 5);
    if (random() % 2 == 0) *filter.mutable_since() = runs[random() % runs.size()].create_time();
    if (random() % 2 == 0) *filter.mutable_until() = runs[random() % runs.size()].create_time();
    std::vector<std::string> expected;
    for (const v1::Run& run : runs) {
      if ((filter.verdict() == 0 || filter.verdict() == run.verdict()) &&
          (filter.target().empty() || run.named_target() == filter.target()) &&
          (filter.labels().empty() || filter.labels().at("n") == run.labels().at("n")) &&
          run.create_time() >= filter.since() &&
          (!filter.has_until() || run.create_time() < filter.until())) {
        expected.insert(expected.begin(), run.name());
      }
    }
    ASSERT_EQ(Listed(filter), expected) << filter.DebugString();
  }
}

TEST_F(StoreTest, AFindingRecordsItsFirstAndLastRun) {
  const RunId first = AddEnded(EndingWith(v1::VERDICT_FAIL, {Finding("aa")}));
  const RunId second = AddEnded(EndingWith(v1::VERDICT_PASS, {Finding("bb", false)}));
  const RunId third = Add();
  v1::RunEvent event;
  *event.mutable_finding() = Finding("aa");
  ASSERT_EQ(store_->Append(third, event), absl::OkStatus());
  ASSERT_EQ(store_->End(third, EndingWith(v1::VERDICT_FAIL, {Finding("aa")})), absl::OkStatus());
  EXPECT_EQ(store_->Get(third).value().findings_size(), 1);

  v1::RunFilter failed;
  failed.set_verdict(v1::VERDICT_FAIL);
  ASSERT_EQ(Findings().size(), 2);
  ASSERT_EQ(Findings(failed).size(), 1);
  const v1::FindingRecord record = Findings(failed)[0];
  EXPECT_EQ(record.first_run(), RunName(first));
  EXPECT_EQ(record.last_run(), RunName(third));
  EXPECT_EQ(record.run_count(), 2);
  EXPECT_EQ(Findings({}, second).at(0).name(), "findings/bb");

  ASSERT_EQ(store_->Delete(first), absl::OkStatus());
  ASSERT_EQ(store_->Delete(second), absl::OkStatus());
  ASSERT_EQ(Findings().size(), 1);
  EXPECT_EQ(Findings()[0].first_run(), RunName(first));
}

TEST_F(StoreTest, AReportedFailureOutlivesARestartThatMissesIt) {
  const RunId id = Add();
  v1::RunEvent event;
  *event.mutable_finding() = Finding("aa");
  ASSERT_EQ(store_->Append(id, event), absl::OkStatus());
  ASSERT_EQ(store_->Requeue(id, "again"), absl::OkStatus());
  ASSERT_EQ(store_->End(id, EndingWith(v1::VERDICT_PASS)), absl::OkStatus());
  const v1::Run run = store_->Get(id).value();
  EXPECT_EQ(run.verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(run.findings(0).repro_sql(), "SELECT 1;");
}

TEST_F(StoreTest, RetentionTakesTheOldestEndedRuns) {
  const RunId open = Add();
  for (int i = 0; i < 4; ++i) {
    const RunId id = Add();
    ASSERT_EQ(store_->PutArtifact(id, "log", std::string(1 << 20, 'x')), absl::OkStatus());
    ASSERT_EQ(store_->End(id, EndingWith(v1::VERDICT_PASS)), absl::OkStatus());
  }
  EXPECT_EQ(store_->Retain(3600, 100 << 20).value(), 0);
  EXPECT_EQ(store_->Retain(3600, 5 << 19).value(), 2);
  EXPECT_THAT(Listed(), ElementsAre("runs/5", "runs/4", RunName(open)));
  EXPECT_EQ(store_->Retain(1e-6, 0).value(), 2);
  EXPECT_THAT(Listed(), ElementsAre(RunName(open)));
  EXPECT_EQ(Add(), 6);
}

TEST_F(StoreTest, ATokenDisplacesOnlyItsOwnRuns) {
  const RunId others = AddEnded(EndingWith(v1::VERDICT_PASS));
  NewRun greedy = {.quota = Quota{.queued_runs = 2, .bytes = 1 << 20}};
  greedy.run.set_creator("greedy");
  greedy.run.add_notices(std::string(300 << 10, 'x'));
  for (int i = 0; i < 20; ++i) AddEnded(EndingWith(v1::VERDICT_PASS), greedy);
  EXPECT_EQ(store_->Retain(0, 4 << 20, 1 << 20).value(), 0);
  EXPECT_THAT(Listed(), ElementsAre("runs/21", "runs/20", "runs/19", RunName(others)));

  Add(greedy);
  Add(greedy);
  EXPECT_THAT(store_->Create(greedy, kServeOwner, 0).status().message(),
              HasSubstr("2 runs waiting"));
  greedy.quota->queued_runs = 0;
  greedy.run.add_notices(std::string(300 << 10, 'x'));
  EXPECT_THAT(store_->Create(greedy, kServeOwner, 0).status().message(), HasSubstr("may store"));
  EXPECT_EQ(Listed().size(), 4);
}

NewRun RunOf(const std::string& token, const Quota& quota) {
  NewRun run = {.quota = quota};
  run.run.set_creator(token);
  return run;
}

TEST_F(StoreTest, NoLimitTakesAPrivateRunOrTheLastSightingOfAnOpenFinding) {
  constexpr OwnerId kCommand = kServeOwner + 1;
  const Ending passed = EndingWith(v1::VERDICT_PASS);
  NewRun large;
  large.run.add_notices(std::string(1 << 20, 'x'));
  ASSERT_EQ(store_->Create(large, kCommand, 0, &passed).status(), absl::OkStatus());
  const NewRun runners = RunOf("runner", {.bytes = 1 << 20});
  for (int i = 0; i < 2; ++i) AddEnded(EndingWith(v1::VERDICT_FAIL, {Finding("aa")}), runners);
  for (int i = 0; i < 2; ++i) AddEnded(passed, runners);
  EXPECT_EQ(store_->Retain(0, 1 << 19).value(), 0);
  EXPECT_EQ(store_->Retain(0, 1, 1).value(), 2);
  EXPECT_THAT(Listed(), ElementsAre("runs/5", "runs/3", "runs/1"));
  EXPECT_EQ(store_->Retain(1e-6, 0).value(), 1);
  EXPECT_THAT(Listed(), ElementsAre("runs/3", "runs/1"));
  EXPECT_EQ(Findings().at(0).finding().repro_sql(), "SELECT 1;");
}

TEST_F(StoreTest, AQuotaCountsLabelsAndInnerRuns) {
  constexpr std::int64_t kQuota = 1 << 20;
  const Ending passed = EndingWith(v1::VERDICT_PASS);
  NewRun labelled = RunOf("greedy", {.bytes = kQuota});
  for (int i = 0; i < 32; ++i)
    (*labelled.run.mutable_labels())[absl::StrCat(std::string(60, 'k'), i)] = std::string(255, 'v');
  const auto size = [&] {
    return Database::Open(path_ / "pgresidue.db")
        .value()
        ->Number(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
        .value();
  };
  const std::int64_t empty = size();
  RunId outer = 0;
  for (int i = 0; i < 80; ++i) outer = store_->Create(labelled, kServeOwner, 0, &passed)->id;
  EXPECT_LE(size() - empty, kQuota);

  const NewRun inner = {.run = labelled.run, .outer = outer};
  for (int i = 0; i < 40; ++i) ASSERT_TRUE(store_->Create(inner, kServeOwner, 0, &passed).ok());
  ASSERT_TRUE(store_->Retain(0, 0, kQuota).ok());
  EXPECT_LE(size() - empty, kQuota);
}

TEST_F(StoreTest, AFullStoreTakesFromWhoeverHasTheMost) {
  const Ending passed = EndingWith(v1::VERDICT_PASS);
  for (int i = 0; i < 10; ++i) AddEnded(passed, RunOf("modest", {}));
  for (const char* token : {"a", "b", "c", "d", "e"}) {
    NewRun large = RunOf(token, {.bytes = 1 << 20});
    large.run.add_notices(std::string(240 << 10, 'x'));
    for (int i = 0; i < 4; ++i) AddEnded(passed, large);
  }
  EXPECT_EQ(store_->Retain(0, 4 << 20, 1 << 20).value(), 4);
  for (RunId id = 1; id <= 10; ++id) EXPECT_TRUE(store_->Get(id).ok());
}

TEST_F(StoreTest, GreedyTokensLeaveRoomInTheQueue) {
  std::vector<int> taken;
  for (const char* token : {"a", "b", "c", "d", "e", "f"}) {
    taken.push_back(0);
    while (store_->Create(RunOf(token, {.queued_runs = 50}), kServeOwner, 100).ok()) ++taken.back();
  }
  EXPECT_THAT(taken, ElementsAre(50, 25, 12, 3, 1, 1));
  EXPECT_THAT(store_->Create(RunOf("b", {}), kServeOwner, 100).status().message(),
              HasSubstr("its share of the queue"));
  EXPECT_TRUE(store_->Create({}, kServeOwner, 100).ok());
}

TEST_F(StoreTest, NoPagePassesWhatAClientAccepts) {
  for (const int kilobytes : {2000, 2900, 15'000, 1}) {
    NewRun run;
    run.run.add_notices(std::string(kilobytes << 10, 'x'));
    v1::Finding finding = Finding(absl::StrCat("f", kilobytes));
    finding.set_seen(run.run.notices(0));
    AddEnded(EndingWith(v1::VERDICT_FAIL, {finding}), run);
  }
  const auto sizes = [](const auto& list) {
    std::vector<std::size_t> found;
    for (std::int64_t before = Store::kFirstPage; before != 0;) {
      const auto page = list(before).value();
      std::size_t bytes = 0;
      for (const auto& item : page.items) found.push_back(bytes += item.ByteSizeLong());
      before = page.next;
    }
    return found;
  };
  const auto all_fit = testing::AllOf(testing::SizeIs(4), testing::Each(testing::Lt(4'000'000)));
  EXPECT_THAT(sizes([&](auto before) { return store_->ListRuns({}, before, 50); }), all_fit);
  EXPECT_THAT(sizes([&](auto before) { return store_->ListFindings({}, 0, "", before, 50); }),
              all_fit);
}

TEST_F(StoreTest, ADamagedRowIsListedAndCanBeDeleted) {
  for (const char* name : {"a", "b", "c"}) AddEnded(EndingWith(v1::VERDICT_FAIL, {Finding(name)}));
  ASSERT_EQ(
      Database::Open(path_ / "pgresidue.db")
          .value()
          ->Script(
              "UPDATE runs SET run = x'ffff' WHERE id < 3; UPDATE sightings SET finding = x'ffff'"),
      absl::OkStatus());
  EXPECT_THAT(Listed(), ElementsAre("runs/3", "runs/2", "runs/1"));
  EXPECT_THAT(store_->Get(2)->reason(), HasSubstr("damaged"));
  EXPECT_THAT(store_->Get(3)->notices(), ElementsAre(HasSubstr("damaged")));
  EXPECT_EQ(Findings().size(), 3);
  EXPECT_EQ(store_->Delete(2), absl::OkStatus());
  for (const char* name : {"a", "c"}) AddEnded(EndingWith(v1::VERDICT_FAIL, {Finding(name)}));
  EXPECT_EQ(store_->Retain(1e-6, 0).value(), 2);
  EXPECT_THAT(Listed(), ElementsAre("runs/5", "runs/4"));
}

TEST_F(StoreTest, AFindingIsFixedByAReplayOnALaterBuildAlone) {
  using Record = v1::FindingRecord;
  const auto after = [&](bool replays, const std::string& source, bool shows) {
    NewRun run;
    if (replays) *run.run.mutable_spec()->mutable_finding_replay()->add_findings() = Finding("a");
    Ending ending =
        shows ? EndingWith(v1::VERDICT_FAIL, {Finding("a")}) : EndingWith(v1::VERDICT_PASS);
    ending.result.mutable_target()->set_source_sha256(source);
    ending.result.mutable_target()->set_commit("commit of " + source);
    ending.result.mutable_baseline()->set_source_sha256("stock");
    AddEnded(ending, run);
    return Findings().at(0).state();
  };
  EXPECT_EQ(after(false, "v1", true), Record::STATE_OPEN);
  EXPECT_EQ(after(true, "v1", false), Record::STATE_OPEN);
  EXPECT_EQ(after(true, "stock", false), Record::STATE_OPEN);
  EXPECT_EQ(after(false, "v2", false), Record::STATE_OPEN);
  EXPECT_EQ(after(true, "v2", false), Record::STATE_FIXED);
  EXPECT_EQ(after(true, "v1", true), Record::STATE_FIXED);
  EXPECT_EQ(Findings().at(0).fixed_run(), "runs/5");
  EXPECT_EQ(after(false, "v3", true), Record::STATE_OPEN);
  EXPECT_EQ(Findings().at(0).first_commit(), "commit of v1");
  EXPECT_EQ(Findings().at(0).last_commit(), "commit of v3");

  EXPECT_EQ(store_->Retain(1e-6, 0).value(), 6);
  EXPECT_THAT(Listed(), ElementsAre("runs/7"));
  EXPECT_EQ(after(true, "v4", false), Record::STATE_FIXED);
  EXPECT_EQ(store_->Retain(1e-6, 0).value(), 2);
}

TEST_F(StoreTest, AFindingHasAStateOnEachTarget) {
  using Record = v1::FindingRecord;
  const auto add = [&](const std::string& target, const std::string& source, bool shows) {
    NewRun run{.target = target};
    run.run.set_named_target(target);
    if (!shows) *run.run.mutable_spec()->mutable_finding_replay()->add_findings() = Finding("a");
    Ending ending =
        shows ? EndingWith(v1::VERDICT_FAIL, {Finding("a")}) : EndingWith(v1::VERDICT_PASS);
    ending.result.mutable_target()->set_source_sha256(source);
    AddEnded(ending, run);
  };
  const auto state_on = [&](const std::string& target) {
    v1::RunFilter filter;
    filter.set_target(target);
    return store_->ListFindings(filter, 0, "", Store::kFirstPage, 10)->items.at(0).state();
  };
  add("main", "v1", true);
  add("old", "v2", true);
  add("main", "v3", false);
  EXPECT_EQ(state_on("main"), Record::STATE_FIXED);
  EXPECT_EQ(state_on("old"), Record::STATE_OPEN);
  EXPECT_EQ(state_on(""), Record::STATE_OPEN);
  add("old", "v4", false);
  EXPECT_EQ(state_on(""), Record::STATE_FIXED);
  add("main", "v5", true);
  EXPECT_EQ(state_on("main"), Record::STATE_OPEN);
  EXPECT_EQ(state_on("old"), Record::STATE_FIXED);
  EXPECT_EQ(Findings().at(0).occurrences_size(), 2);
}

TEST(ComparisonTest, CallsAFindingFixedOnlyIfAnotherBuildCouldHaveShownIt) {
  v1::Run earlier;
  earlier.mutable_spec()->mutable_verification();
  earlier.mutable_target()->set_source_sha256("aa");
  earlier.mutable_stats()->set_commits_checked(1000);
  earlier.mutable_stats()->set_search_seconds(10);
  earlier.set_verdict(v1::VERDICT_FAIL);
  v1::Run later = earlier;
  later.mutable_stats()->set_search_seconds(20);
  (*earlier.add_findings() = Finding("old")).add_features("merge");
  *earlier.add_findings() = Finding("v1-both");
  (*later.add_findings() = Finding("both")).add_former_fingerprints("v1-both");
  *later.add_findings() = Finding("new");
  const auto why_not_fixed = [&](const v1::Run& run) {
    const v1::CompareRunsResponse changes = Compare(earlier, run);
    EXPECT_EQ(changes.fixed_findings_size() + changes.not_met_findings_size(), 1);
    return changes.fixed_findings().empty() ? changes.caveats(0) : "";
  };
  EXPECT_THAT(why_not_fixed(later), HasSubstr("the same build"));

  later.mutable_target()->add_patches()->set_sha256("bb");
  const v1::CompareRunsResponse changes = Compare(earlier, later);
  EXPECT_EQ(changes.new_findings(0).fingerprint(), "new");
  EXPECT_EQ(changes.fixed_findings(0).fingerprint(), "old");
  EXPECT_EQ(changes.remaining_findings(0).fingerprint(), "both");
  EXPECT_DOUBLE_EQ(changes.throughput(0).ratio(), 0.5);

  v1::Run blind = later;
  blind.mutable_evidence()->add_step_kinds_not_run("merge");
  EXPECT_THAT(why_not_fixed(blind), HasSubstr("never ran merge"));
  later.mutable_stats()->set_commits_checked(100);
  EXPECT_THAT(why_not_fixed(later), HasSubstr("half as many commits"));
  v1::Finding& replayed = *later.mutable_spec()->mutable_finding_replay()->add_findings();
  EXPECT_THAT(why_not_fixed(later), HasSubstr("did not replay it"));
  replayed.set_fingerprint("old");
  EXPECT_EQ(why_not_fixed(later), "");
}

TEST(FramesTest, CarryTextThatWasNotUtf8) {
  v1::JobResult sent;
  sent.add_findings()->set_server_log("caf\xE9!");
  (*sent.mutable_evidence()->mutable_ruled_out())["a"] = "\xFF";
  RepairText(sent);
  const std::string frame = Frame(sent);
  std::string buffer = frame.substr(0, frame.size() - 1);
  v1::JobResult received;
  EXPECT_FALSE(TakeFrame(buffer, received).value());
  buffer += frame.back();
  ASSERT_TRUE(TakeFrame(buffer, received).value());
  EXPECT_EQ(received.findings(0).server_log(), "caf?!");
  EXPECT_EQ(received.evidence().ruled_out().at("a"), "?");
  EXPECT_EQ(buffer, "");
}

}  // namespace
}  // namespace pgresidue
