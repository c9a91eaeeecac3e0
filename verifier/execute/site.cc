#include "verifier/execute/site.h"

#include <random>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/stop.h"
#include "verifier/execute/attached.h"
#include "verifier/postgres/psql.h"
#include "verifier/steps/parts.h"

namespace pgresidue {
namespace {

// From `marker` to the end of its line or to `until`; empty if the log lacks it.
std::string_view Excerpt(std::string_view log, std::string_view marker, std::string_view until) {
  const size_t start = log.find(marker);
  if (start == std::string_view::npos) return "";
  const std::string_view line = log.substr(start, log.find('\n', start) - start);
  return line.substr(0, line.find(until));
}

// Without process ids and line numbers, so that it is the same for each crash of one bug.
std::string CrashInLog(std::string_view log) {
  std::string_view death = Excerpt(log, "terminated by signal", ":");
  if (death.empty()) death = Excerpt(log, "exited with exit code 2", "\n");
  if (death.empty()) return "";
  const std::string_view assertion = Excerpt(log, "TRAP: ", ", Line");
  if (!assertion.empty()) return std::string(assertion);
  return absl::StrContains(log, "PANIC: ") ? "PANIC" : std::string(death);
}

}  // namespace

absl::Status Require(const Reply& reply, std::string_view doing) {
  if (reply.ok()) return absl::OkStatus();
  if (StopRequested()) return absl::CancelledError("stopped");
  return absl::UnavailableError(absl::StrCat(
      doing,
      " failed: ", reply.end == Outcome::End::kNoAnswer ? "no answer in time" : reply.message));
}

Site::Site(std::unique_ptr<Server> server, const v1::Subject& subject)
    : server_(std::move(server)), subject_(subject), prefix_(kNamePrefix) {
  if (server_->is_private()) return;
  key_ = static_cast<int>(std::random_device()() >> 1);
  prefix_ = absl::StrFormat("pgresidue_%08x_", key_);
}

absl::StatusOr<std::unique_ptr<Site>> Site::Open(const Side& side, const v1::Subject& subject) {
  ASSIGN_OR_RETURN(std::unique_ptr<Server> server, side.Start());
  if (!server->is_private()) RETURN_IF_ERROR(RefuseTransactionPooler(server->parameters()));
  std::unique_ptr<Site> site(new Site(std::move(server), subject));
  RETURN_IF_ERROR(site->OpenJanitor());
  return site;
}

absl::Status Site::OpenJanitor() {
  ASSIGN_OR_RETURN(janitor_, Connect(/*global_tables=*/false));
  told_of_crash_ = false;
  janitor_->on_notice = [this](const Notice& notice) {
    told_of_crash_ |= notice.sqlstate == "57P02";
  };
  const Reply pgtt = janitor_->Query("SELECT 1 FROM pg_extension WHERE extname = 'pgtt'");
  RETURN_IF_ERROR(Require(pgtt, "reading pg_extension"));
  has_pgtt_ = !pgtt.rows.empty();
  if (server_->is_private()) {
    // If it does not load, the probe for global tables says so.
    if (has_pgtt_) janitor_->Query("LOAD 'pgtt'");
    return absl::OkStatus();
  }
  return Require(
      janitor_->Query(absl::StrFormat("SELECT pg_advisory_lock(%d, %d)", kLockClass, key_)),
      "taking the run's advisory lock");
}

std::vector<std::string> Site::Prelude(bool global_tables) const {
  std::vector<std::string> prelude(subject_.session_sql().begin(), subject_.session_sql().end());
  if (!subject_.table_am().empty()) {
    prelude.push_back("SET default_table_access_method = " + SqlLiteral(subject_.table_am()));
  }
  if (global_tables && has_pgtt_ && server_->is_private()) prelude.emplace_back("LOAD 'pgtt'");
  return prelude;
}

absl::Status Site::StartSession(Connection& connection, bool global_tables) {
  if (!server_->is_private()) {
    // They end our work, and free our locks, even if this process is killed or cut off.
    RETURN_IF_ERROR(Require(
        connection.Query(absl::StrCat("SET statement_timeout = '", gentle() ? "30s" : "10min",
                                      "'; SET lock_timeout = '20s'; "
                                      "SET idle_in_transaction_session_timeout = '10min'")),
        "setting timeouts"));
  }
  for (const std::string& sql : Prelude(global_tables)) {
    const Reply reply = connection.Query(sql);
    if (reply.end == Outcome::End::kAnswered && !reply.ok()) {
      return absl::InvalidArgumentError("a session could not start (--session-sql, --table-am): " +
                                        reply.message);
    }
    RETURN_IF_ERROR(Require(reply, "starting a session"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Connection>> Site::Connect(bool global_tables) {
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, Connection::Open(server_->parameters()));
  RETURN_IF_ERROR(StartSession(*connection, global_tables));
  return connection;
}

std::string Site::ToServerNames(std::string_view sql) const {
  return absl::StrReplaceAll(sql, {{kNamePrefix, prefix_}});
}

std::string Site::FromServerNames(std::string_view text) const {
  return absl::StrReplaceAll(text, {{prefix_, kNamePrefix}});
}

bool Site::ExitedCleanly(const std::vector<int>& pids) {
  // Behind a pooler the backends live on. Otherwise one that is still listed died before it could
  // remove itself, whether or not the postmaster has noticed yet.
  const Reply listed = janitor_->Query(
      server_->is_private() ? absl::StrCat("SELECT 1 FROM unnest('{", absl::StrJoin(pids, ","),
                                           "}'::int[]) p, pg_stat_get_activity(p)")
                            : "");
  return listed.ok() && listed.rows.empty();
}

std::string Site::AwaitCrash(std::string& log) {
  for (int attempt = 0; attempt < 300 && !StopRequested(); ++attempt) {
    if (server_->is_private()) {
      log += server_->TakeLog();
      if (std::string crash = CrashInLog(log); !crash.empty()) return crash;
    } else {
      // The postmaster tells every other session why it is ending them.
      const bool alive = janitor_->Query("").ok();
      if (told_of_crash_) return "a server process crashed";
      if (!alive) break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return "";
}

absl::Status Site::Recover() {
  RETURN_IF_ERROR(server_->Renew());
  return OpenJanitor();
}

absl::Status Site::DropTables(const std::vector<v1::Table>& tables) {
  // pgtt sees only the first table that a DROP names. A batch stays within the lock table.
  constexpr size_t kBatch = 50;
  for (size_t first = 0; first < tables.size(); first += kBatch) {
    std::string sql;
    for (size_t i = first; i < std::min(first + kBatch, tables.size()); ++i) {
      absl::StrAppend(&sql, "DROP TABLE IF EXISTS ", tables[i].name(), " CASCADE;");
    }
    RETURN_IF_ERROR(Require(janitor_->Query(ToServerNames(sql)), "dropping a scenario's tables"));
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
