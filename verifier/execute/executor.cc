#include "verifier/execute/executor.h"

#include <algorithm>
#include <cstdio>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/stop.h"
#include "verifier/execute/sql_text.h"
#include "verifier/postgres/psql.h"

namespace pgresidue {
namespace {

// Dead catalog rows slow every later scenario, and a new cluster costs less than a vacuum.
constexpr int kTablesPerCluster = 6000;

void RecordTrace(const Notice& notice, std::vector<TracedCommit>& traced) {
  TracedCommit commit;
  // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): the counts are only reported.
  if (std::sscanf(std::string(notice.message).c_str(),
                  "on-commit truncation: listed %d, selected %*d, skipped %d", &commit.listed,
                  &commit.skipped) != 2) {
    return;
  }
  std::sscanf(std::string(notice.detail).c_str(),
              "Filter of %d bits and %d hashes held %d relations; %d of %d", &commit.bits,
              &commit.hashes, &commit.held, &commit.false_positives, &commit.other_tables);
  // NOLINTEND(bugprone-unchecked-string-to-number-conversion)
  traced.push_back(commit);
}

// What is not a number becomes -1, which no tag or size is.
std::vector<int64_t> SortedNumbers(const std::vector<std::string>& texts) {
  std::vector<int64_t> numbers(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    if (!absl::SimpleAtoi(texts[i], &numbers[i])) numbers[i] = -1;
  }
  std::ranges::sort(numbers);
  return numbers;
}

// The sessions of one scenario.
class Sessions {
 public:
  Sessions(Site& site, bool global_tables, Patience patience, History& history)
      : site_(site), global_tables_(global_tables), patience_(patience), history_(history) {}

  absl::StatusOr<Outcome> Run(const v1::Step& step) {
    if (step.form() == v1::Step::FORM_DISCONNECT) return Close({step.connection()});
    std::unique_ptr<Connection>& connection = open_[step.connection()];
    if (connection == nullptr) {
      absl::StatusOr<std::unique_ptr<Connection>> opened = site_.Connect(global_tables_);
      if (absl::IsUnavailable(opened.status())) {
        open_.erase(step.connection());
        return Outcome{.end = Outcome::End::kConnectionLost,
                       .message = std::string(opened.status().message())};
      }
      ASSIGN_OR_RETURN(connection, std::move(opened));
      connection->on_notice = [this](const Notice& notice) {
        RecordTrace(notice, history_.traced);
      };
    }
    std::vector<std::string> statements = StatementsOf(step);
    for (std::string& sql : statements) sql = site_.ToServerNames(sql);
    const Reply reply = step.form() == v1::Step::FORM_EXTENDED
                            ? connection->Pipeline(statements, patience_)
                            : connection->Query(absl::StrJoin(statements, "; "), patience_,
                                                step.parts(0).copy_data());
    if (reply.end == Outcome::End::kNoAnswer && !site_.server().is_private()) connection->Cancel();
    if (reply.ok() && statements[0] == "DISCARD ALL") {
      RETURN_IF_ERROR(site_.StartSession(*connection, global_tables_));
    }
    Outcome outcome{.end = reply.end,
                    .sqlstate = reply.sqlstate,
                    .message = site_.FromServerNames(reply.message)};
    if (!ReturnsArrays(step)) {
      outcome.values.push_back(SortedNumbers(reply.rows));
      return outcome;
    }
    for (const std::string& array : reply.rows) {
      outcome.values.push_back(
          SortedNumbers(absl::StrSplit(array, absl::ByAnyChar("{,}"), absl::SkipEmpty())));
    }
    return outcome;
  }

  Outcome CloseAll() {
    std::vector<int> numbers;
    numbers.reserve(open_.size());
    for (const auto& [number, unused] : open_) numbers.push_back(number);
    return Close(numbers);
  }

 private:
  // Waits for each backend to exit, so that a crash while it drops its tables belongs to this
  // scenario and its work does not compete with the next.
  Outcome Close(const std::vector<int>& numbers) {
    std::vector<int> pids;
    for (const int number : numbers) {
      const std::unique_ptr<Connection> connection = std::move(open_.extract(number).mapped());
      pids.push_back(connection->backend_pid());
      // A pooler may hand the session on as it is.
      if (!site_.server().is_private()) {
        connection->Query("ROLLBACK", patience_);
        const Reply reply = connection->Query("DISCARD ALL", patience_);
        if (reply.end != Outcome::End::kAnswered)
          return {.end = reply.end, .message = reply.message, .at_session_end = true};
      }
      if (!connection->Close(patience_))
        return {.end = Outcome::End::kNoAnswer, .at_session_end = true};
    }
    if (site_.ExitedCleanly(pids)) return {};
    return {
        .end = Outcome::End::kConnectionLost, .message = "no orderly exit", .at_session_end = true};
  }

  Site& site_;
  const bool global_tables_;
  const Patience patience_;
  History& history_;
  std::map<int, std::unique_ptr<Connection>> open_;
};

}  // namespace

Patience PatienceFor(const v1::Scenario& scenario) {
  return std::chrono::seconds(8) + std::chrono::milliseconds(20) * CountTables(scenario);
}

absl::StatusOr<History> Executor::Run(const v1::Scenario& scenario, const Prediction& prediction,
                                      Patience patience) {
  History history;
  if (scenario.steps().empty()) return history;
  site_->server().TakeLog();
  {
    Sessions sessions(*site_, HasGlobalTables(scenario), patience, history);
    for (int i = 0; i < scenario.steps_size() && !StopRequested(); ++i) {
      ASSIGN_OR_RETURN(history.steps.emplace_back(), sessions.Run(scenario.steps(i)));
      const Outcome& outcome = history.steps.back();
      if (outcome.end != Outcome::End::kAnswered || !prediction.steps[i].Allows(outcome.sqlstate))
        break;
    }
    if (!StopRequested() && history.steps.back().end == Outcome::End::kAnswered) {
      Outcome closing = sessions.CloseAll();
      if (closing.end != Outcome::End::kAnswered) history.steps.back() = std::move(closing);
    }
  }
  if (StopRequested()) {
    if (!site_->server().is_private()) site_->DropTables(SharedTables(scenario)).IgnoreError();
    return absl::CancelledError("stopped");
  }
  const Outcome::End end = history.steps.back().end;
  if (end == Outcome::End::kConnectionLost) history.crash = site_->AwaitCrash(history.server_log);
  if (end != Outcome::End::kAnswered) history.server_log += site_->server().TakeLog();
  const absl::Status tidied = TidyUp(scenario, end != Outcome::End::kAnswered);
  // A crash is worth reporting even if the server does not come back.
  if (history.crash.empty()) RETURN_IF_ERROR(tidied);
  return history;
}

absl::StatusOr<bool> Executor::ReproFails(const v1::Scenario& scenario, const std::string& repro) {
  ASSIGN_OR_RETURN(const ProcessResult psql,
                   RunPsql(site_->server(), site_->ToServerNames(repro), PatienceFor(scenario)));
  constexpr int kConnectionLost = 2;
  RETURN_IF_ERROR(TidyUp(scenario, psql.timed_out || psql.exit_code == kConnectionLost));
  return psql.exit_code != 0;
}

absl::Status Executor::TidyUp(const v1::Scenario& scenario, bool troubled) {
  tables_since_renewal_ += CountTables(scenario);
  if (!site_->server().is_private()) {
    if (troubled) RETURN_IF_ERROR(site_->Recover());
    return site_->DropTables(SharedTables(scenario));
  }
  if (!troubled && tables_since_renewal_ < kTablesPerCluster &&
      site_->DropTables(SharedTables(scenario)).ok()) {
    return absl::OkStatus();
  }
  tables_since_renewal_ = 0;
  return site_->Recover();
}

}  // namespace pgresidue
