#include "verifier/execute/sessions.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "postgres/client/crash_log.h"
#include "verifier/model/prediction.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

constexpr int kTidyingConnection = -1;
constexpr size_t kMostNotices = 10'000;

std::string FirstLine(const std::string& text) { return text.substr(0, text.find('\n')); }

// What is not a number becomes -1, which no tag or size is.
std::vector<int64_t> SortedNumbers(const std::vector<std::string>& texts) {
  std::vector<int64_t> numbers(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    if (!absl::SimpleAtoi(texts[i], &numbers[i])) numbers[i] = -1;
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

Outcome Sessions::OutcomeOf(const Reply& reply, Connection& connection, Moment moment) {
  if (reply.end == Outcome::End::kNoAnswer && !server_.is_private()) connection.Cancel();
  if (reply.end == Outcome::End::kConnectionLost && reply.sqlstate.empty() &&
      !connection.told_of_crash() && !connection.ended_while_idle()) {
    one_died_ = true;
  }
  const std::lock_guard lock(notices_mutex_);
  told_.insert(FirstLine(reply.message));
  return {.end = reply.end,
          .sqlstate = reply.sqlstate,
          .message = server_.FromServerNames(reply.message),
          .moment = moment,
          .warning = server_.FromServerNames(reply.warning),
          .tags = reply.tags};
}

std::string Sessions::Untold(std::string_view log) const {
  if (!spoilt_.empty()) return "";
  for (const auto& [sqlstate, message] : ComplaintsInLog(log)) {
    const std::string words = message.substr(0, message.rfind(" at character "));
    if (!sqlstate.starts_with("57") && !sqlstate.starts_with("08") && !told_.contains(words))
      return words;
  }
  return "";
}

Outcome Sessions::Restart() {
  // What the scenario committed must be there afterwards, whatever synchronous_commit says.
  server_.janitor().Query("SELECT pg_switch_wal()", patience_);
  const absl::Status restarted = server_.Restart();
  Abandon();
  if (restarted.ok()) return {};
  return {.end = Outcome::End::kConnectionLost, .message = std::string(restarted.message())};
}

Outcome Sessions::Open(int number, v1::Step::Server server) {
  if (open_.contains(number)) return {};
  const bool on_replica =
      server == v1::Step::SERVER_STANDBY || server == v1::Step::SERVER_SUBSCRIBER;
  std::unique_ptr<Connection> opened = server_.NewConnection();
  if (const absl::Status status =
          opened->Open(on_replica ? server_.replicas()->parameters(server) : server_.parameters());
      !status.ok()) {
    return {.end = Outcome::End::kConnectionLost, .message = std::string(status.message())};
  }
  Connection& connection = *(open_[number] = std::move(opened));
  connection.on_notice = [this](const Notice& notice) {
    const std::lock_guard lock(notices_mutex_);
    if (history_.notices.size() < kMostNotices) history_.notices.push_back(notice);
    if (told_.size() < kMostNotices) told_.insert(FirstLine(notice.message));
  };
  // A pooler tells its clients a number of its own.
  pids_[number] =
      server_.is_private()
          ? absl::StrCat(connection.backend_pid())
          : absl::StrJoin(connection.Query("SELECT pg_backend_pid()", patience_).rows, "");
  // Only now can the server be asked who blocks it.
  RunningTime& running = running_[number] =
      RunningTime(server_.is_private() ? connection.backend_pid() : 0);
  connection.on_silence = [this, number, &running] {
    if (!on_silence || !on_silence(number)) return running.DeservesMore(patience_);
    running.Restart();
    return true;
  };
  // A replica has none of what the user's SQL may need.
  if (on_replica) return {};
  return OutcomeOf(server_.StartSession(connection, loads_extension_, patience_), connection,
                   Moment::kStep);
}

Reply Sessions::Send(const v1::Step& step, Connection& connection) {
  if (step.server() == v1::Step::SERVER_DUMP) return server_.replicas()->Dump(patience_);
  if (step.server() != v1::Step::SERVER_UNSPECIFIED) {
    Reply caught_up = server_.replicas()->CatchUp(step.server(), server_.janitor(), patience_);
    if (!caught_up.ok()) return caught_up;
  }
  std::vector<std::string> statements = StatementsOf(step);
  for (std::string& sql : statements) sql = server_.ToServerNames(sql);
  const bool guards =
      step.guarded() && connection.in_transaction() && !connection.in_failed_transaction();
  if (guards) {
    if (Reply saved = connection.Query("SAVEPOINT guard", patience_); !saved.ok()) return saved;
  }
  connection.keeps_lines = std::ranges::any_of(step.parts(), [](const v1::Part& part) {
    return part.comparison() != v1::Part::COMPARISON_UNSPECIFIED &&
           part.comparison() != v1::Part::COMPARISON_NONE;
  });
  Reply reply =
      step.form() == v1::Step::FORM_EXTENDED
          ? connection.Pipeline(statements, patience_)
          : connection.Query(absl::StrJoin(statements, "; "), patience_, step.parts(0).copy_data());
  if (!guards || reply.end != Reply::End::kAnswered || !connection.in_transaction()) return reply;
  Reply released = connection.Query(
      reply.ok() ? "RELEASE guard" : "ROLLBACK TO guard; RELEASE guard", patience_);
  if (reply.warning.empty()) reply.warning = released.warning;
  return released.ok() ? reply : released;
}

Outcome Sessions::Run(const v1::Step& step) {
  if (step.form() == v1::Step::FORM_DISCONNECT)
    return step.restart() ? Restart() : Close(step.connection());
  if (Outcome opened = Open(step.connection(), step.server()); !opened.ok()) return opened;
  Connection& connection = *open_.at(step.connection());
  RunningTime& running = running_.at(step.connection());
  running.Restart();
  Reply reply = Send(step, connection);
  if (reply.end == Reply::End::kNoAnswer && running.IsStarved(patience_)) history_.starved = true;
  if (reply.ok() && step.parts(0).sql() == "DISCARD ALL") {
    reply = server_.StartSession(connection, loads_extension_, patience_);
  }
  for (const v1::Effect& effect : step.parts(0).effects()) {
    if (effect.fail().optional() && !effect.fail().at_commit()) spoilt_.insert(step.connection());
  }
  Outcome outcome = OutcomeOf(reply, connection, Moment::kStep);
  for (const std::string& line : reply.lines)
    outcome.lines.push_back(server_.FromServerNames(line));
  if (step.may_end_session() && reply.end == Reply::End::kConnectionLost &&
      std::ranges::count(step.may_fail(), reply.sqlstate) > 0 && !reply.sqlstate.empty() &&
      (reply.panic || server_.ExitedCleanly(std::stoi(pids_.at(step.connection()))))) {
    outcome.end = Outcome::End::kAnswered;
    outcome.loss = reply.panic ? Outcome::Loss::kServer : Outcome::Loss::kSession;
    open_.erase(step.connection());
    pids_.erase(step.connection());
  }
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

void Sessions::EndTransaction(int number) {
  const auto found = open_.find(number);
  if (found != open_.end() && found->second->in_transaction())
    found->second->Query("COMMIT", patience_);
}

void Sessions::Cancel(int number) {
  server_.janitor().Query("SELECT pg_cancel_backend(" + pids_.at(number) + ")");
}

std::vector<int> Sessions::BlockersOf(int number) {
  std::vector<int> blockers;
  if (pids_.size() < 2) return blockers;
  const Reply blocking = server_.janitor().Query(
      "SELECT unnest(pg_blocking_pids(" + pids_.at(number) + "))", patience_);
  for (const auto& [other, pid] : pids_) {
    if (std::ranges::count(blocking.rows, pid) > 0) blockers.push_back(other);
  }
  return blockers;
}

bool Sessions::IsStuck(int number, std::vector<std::string>& seen) {
  const auto is_busy = [](const auto& other) { return other.second->in_transaction(); };
  if (!server_.is_private() || std::ranges::none_of(open_, is_busy)) return false;
  seen.push_back(absl::StrJoin(server_.janitor()
                                   .Query("SELECT wait_event FROM pg_stat_get_activity(" +
                                          pids_.at(number) + ") WHERE wait_event_type = 'IPC'")
                                   .rows,
                               ""));
  constexpr int kTimes = 4;
  return !seen.back().empty() && std::ranges::count(seen, seen.back()) >= kTimes;
}

// Waits for the backend to exit, so that a crash while it drops its tables belongs to this scenario
// and its work does not compete with the next.
Outcome Sessions::Close(int number) {
  // A disturbance may have ended it already.
  if (!open_.contains(number)) return {};
  const std::unique_ptr<Connection> connection = std::move(open_.extract(number).mapped());
  const int pid = connection->backend_pid();
  const absl::Cleanup forget = [&] { pids_.erase(number); };
  // A pooler may hand the session on as it is.
  for (const char* sql : {"ROLLBACK", "DISCARD ALL"}) {
    if (server_.is_private() || spoilt_.contains(number)) break;
    const Reply reply = connection->Query(sql, patience_);
    if (!reply.ok()) return OutcomeOf(reply, *connection, Moment::kSessionEnd);
  }
  std::vector<std::string> waits;
  std::string stuck_at;
  running_.at(number).Restart();
  connection->on_silence = [&, usual = connection->on_silence] {
    if (!stuck_at.empty() || !IsStuck(number, waits)) return usual();
    stuck_at = waits.back();
    for (const auto& [other, unused] : open_) EndTransaction(other);
    return true;
  };
  if (!connection->Close(patience_)) {
    history_.starved |= running_.at(number).IsStarved(patience_);
    return {.end = Outcome::End::kNoAnswer, .moment = Moment::kSessionEnd};
  }
  if (server_.ExitedCleanly(pid)) {
    if (stuck_at.empty()) return {};
    return {.sqlstate = kLeftBehindSqlstate,
            .message = "its process waiting for " + stuck_at +
                       " until another session's transaction had ended",
            .moment = Moment::kSessionEnd};
  }
  return {.end = Outcome::End::kConnectionLost,
          .message = "no orderly exit",
          .moment = Moment::kSessionEnd};
}

Outcome Sessions::CloseAll() {
  while (!open_.empty()) {
    if (Outcome closed = Close(open_.begin()->first); !closed.ok()) return closed;
  }
  return {};
}

Outcome Sessions::Drop(const std::vector<v1::Table>& tables) {
  Abandon();
  if (tables.empty()) return {};
  // The janitor is quicker than a new session, but has not run the prelude of global tables. And
  // without a log, it must survive the session that drops to be told that this has crashed.
  Connection* connection = &server_.janitor();
  if (loads_extension_ || !server_.is_private()) {
    if (Outcome opened = Open(kTidyingConnection); !opened.ok()) {
      opened.moment = Moment::kTidying;
      return opened;
    }
    connection = open_[kTidyingConnection].get();
    // A server that has become read-only should not keep our tables.
    connection->Query("SET default_transaction_read_only = off", patience_);
  }
  // An extension may see only the first table that a DROP names. A batch stays within the lock
  // table.
  constexpr size_t kBatch = 50;
  for (size_t first = 0; first < tables.size(); first += kBatch) {
    std::string sql;
    for (size_t i = first; i < std::min(first + kBatch, tables.size()); ++i) {
      absl::StrAppend(&sql, "DROP TABLE IF EXISTS ", tables[i].name(), " CASCADE;");
    }
    const Reply reply = connection->Query(server_.ToServerNames(sql), patience_);
    if (!reply.ok()) return OutcomeOf(reply, *connection, Moment::kTidying);
  }
  return CloseAll();
}

}  // namespace pgresidue
