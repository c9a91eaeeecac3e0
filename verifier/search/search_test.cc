// Executing, judging, triage and the pool of processes, on real servers whose statements fail at
// will.

#include <csignal>

#include "postgres/testing/test_support.h"
#include "verifier/search/verify.h"

namespace pgresidue {
namespace {

using End = Reply::End;
// Answers in the server's place, or gives nothing to let the statement through.
using Fault = std::function<std::optional<Reply>(const std::string& sql)>;

class FaultySide final : public Side {
 public:
  FaultySide(const Side& real, Fault fault) : real_(real), fault_(std::move(fault)) {}

  const v1::ServerDescription& description() const override { return real_.description(); }
  absl::StatusOr<std::unique_ptr<Server>> Start() const override {
    return std::make_unique<FaultyServer>(Must(real_.Start()), fault_);
  }

 private:
  struct FaultyConnection final : Connection {
    explicit FaultyConnection(const Fault& given) : fault(given) {}
    Reply Query(const std::string& sql, Patience patience, std::string_view data) override {
      const std::optional<Reply> reply = fault(sql);
      return reply ? *reply : Connection::Query(sql, patience, data);
    }
    const Fault& fault;
  };
  struct FaultyServer final : ServerWrapper {
    FaultyServer(std::unique_ptr<Server> real, const Fault& given)
        : ServerWrapper(std::move(real)), fault(given) {}
    std::unique_ptr<Connection> NewConnection() const override {
      return std::make_unique<FaultyConnection>(fault);
    }
    const Fault& fault;
  };

  const Side& real_;
  const Fault fault_;
};

// Fails the first `times` statements of each process that start so.
Fault Failing(const std::string& start, Reply reply, int times = INT_MAX) {
  return [=](const std::string& sql) mutable -> std::optional<Reply> {
    if (!sql.starts_with(start) || times-- <= 0) return std::nullopt;
    return reply;
  };
}

Fault Healthy() { return Failing("", {}, 0); }
Reply Error(const char* sqlstate) { return {.sqlstate = sqlstate, .message = "planted"}; }

v1::JobResult Search(Fault target, Fault baseline = Healthy()) {
  RecordingReporter reporter;
  const v1::Subject subject = ToolchainSubject();
  const Sides real = Must(Provision(subject, true, TestCache(), reporter));
  v1::Verification options;
  options.set_scenarios(4);
  options.set_jobs(1);
  // The twin would meet the planted replies too.
  options.add_skip("same-as-twin");
  const Sides sides = {std::make_unique<FaultySide>(*real.target, std::move(target)),
                       std::make_unique<FaultySide>(*real.target, std::move(baseline))};
  return Must(Verify(options, subject, sides, reporter, /*cache=*/{}));
}

// Starts the statements of the kinds truncate and copy-freeze.
constexpr char kTruncate[] = "TRUNCATE ONLY pgr_t";

TEST(Triage, BlamesTheSideThatHasTheBug) {
  for (const auto& [baseline, origin] :
       {std::pair(Healthy(), v1::ORIGIN_PATCH),
        {Failing(kTruncate, Error("XX001")), v1::ORIGIN_BASELINE},
        {Failing(kTruncate, Error("XX002")), v1::ORIGIN_UNKNOWN}}) {
    const v1::JobResult result = Search(Failing(kTruncate, Error("XX001")), baseline);
    ASSERT_THAT(result.findings(), Not(IsEmpty()));
    EXPECT_EQ(result.findings(0).origin(), origin);
    EXPECT_THAT(result.findings(0).features(), Contains(testing::AnyOf("truncate", "copy-freeze")));
    // psql does not go through the seam, so it sees a right server.
    EXPECT_EQ(result.findings(0).reproduced(), 0);
  }
}

TEST(Triage, LetsOneHangGoAndStopsAtAFullDisk) {
  const v1::JobResult hang = Search(Failing(kTruncate, {.end = End::kNoAnswer}, 1));
  EXPECT_THAT(hang.findings(), IsEmpty());
  EXPECT_EQ(hang.evidence().let_go_size(), 1);
  const v1::JobResult full = Search(Failing(kTruncate, Error("53100")));
  EXPECT_THAT(full.findings(), IsEmpty());
  EXPECT_EQ(full.evidence().shortfall_cause(), v1::Evidence::CAUSE_TROUBLE);
}

TEST(Executor, JudgesItsOwnTidying) {
  const v1::JobResult result = Search(Failing("DROP TABLE IF EXISTS pgr_t", Error("XX001")));
  ASSERT_THAT(result.findings(), Not(IsEmpty()));
  EXPECT_THAT(result.findings(0).features(), Contains("permanent-table"));
}

TEST(Pool, SaysThatAProcessDied) {
  const v1::JobResult result = Search([](const std::string& sql) -> std::optional<Reply> {
    if (sql.starts_with(kTruncate)) raise(SIGKILL);
    return std::nullopt;
  });
  EXPECT_THAT(result.evidence().shortfall(), HasSubstr("a search process died"));
}

}  // namespace
}  // namespace pgresidue
