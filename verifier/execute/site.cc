#include "verifier/execute/site.h"

#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/stop.h"
#include "verifier/execute/attached.h"
#include "verifier/postgres/crash_log.h"
#include "verifier/postgres/psql.h"
#include "verifier/steps/parts.h"

namespace pgresidue {

absl::Status Require(const Reply& reply, std::string_view doing) {
  if (reply.ok()) return absl::OkStatus();
  if (StopRequested()) return absl::CancelledError("stopped");
  return absl::UnavailableError(absl::StrCat(
      doing,
      " failed: ", reply.end == Outcome::End::kNoAnswer ? "no answer in time" : reply.message));
}

Site::Site(std::unique_ptr<Server> server, const v1::Subject& subject)
    : server_(std::move(server)), subject_(subject), prefix_(kNamePrefix) {
  if (!server_->is_private()) DrawKey();
}

void Site::DrawKey() {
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
  const Reply pgtt = janitor_->Query("SELECT 1 FROM pg_extension WHERE extname = 'pgtt'");
  RETURN_IF_ERROR(Require(pgtt, "reading pg_extension"));
  has_pgtt_ = !pgtt.rows.empty();
  if (server_->is_private()) return absl::OkStatus();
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

Reply Site::StartSession(Connection& connection, bool global_tables, Patience patience) {
  std::vector<std::string> statements = Prelude(global_tables);
  if (!server_->is_private()) {
    // They end our work, and free our locks, even if this process is killed or cut off.
    statements.insert(statements.begin(),
                      absl::StrCat("SET statement_timeout = '", gentle() ? "30s" : "10min",
                                   "'; SET lock_timeout = '20s'; "
                                   "SET idle_in_transaction_session_timeout = '10min'"));
  }
  for (const std::string& sql : statements) {
    if (Reply reply = connection.Query(sql, patience); !reply.ok()) return reply;
  }
  return {};
}

absl::StatusOr<std::unique_ptr<Connection>> Site::Connect(bool global_tables) {
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, Connection::Open(server_->parameters()));
  const Reply reply = StartSession(*connection, global_tables, std::chrono::seconds(30));
  if (reply.end == Outcome::End::kAnswered && !reply.ok()) {
    return absl::InvalidArgumentError("a session could not start (--session-sql, --table-am): " +
                                      reply.message);
  }
  RETURN_IF_ERROR(Require(reply, "starting a session"));
  return connection;
}

std::string Site::ToServerNames(std::string_view sql) const {
  return absl::StrReplaceAll(sql, {{kNamePrefix, prefix_}});
}

std::string Site::FromServerNames(std::string_view text) const {
  return absl::StrReplaceAll(text, {{prefix_, kNamePrefix}});
}

bool Site::ExitedCleanly(int pid) {
  // Behind a pooler the backends live on. Otherwise one that is still listed died before it could
  // remove itself, whether or not the postmaster has noticed yet.
  const Reply listed = janitor_->Query(
      server_->is_private() ? absl::StrCat("SELECT 1 FROM pg_stat_get_activity(", pid, ")") : "");
  return listed.ok() && listed.rows.empty();
}

std::string Site::AwaitCrash(std::string& log) {
  for (int attempt = 0; attempt < 300 && !StopRequested(); ++attempt) {
    if (server_->is_private()) {
      log += server_->TakeLog();
      if (ReportsDeath(log)) break;
    } else {
      // The postmaster tells every other session why it is ending them.
      const bool alive = janitor_->Query("").ok();
      if (janitor_->told_of_crash()) return "a server process crashed";
      if (!alive) break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return CrashInLog(log);
}

absl::Status Site::Recover() {
  RETURN_IF_ERROR(server_->Renew());
  return OpenJanitor();
}

absl::Status Site::Abandon() {
  DrawKey();
  return Recover();
}

Reply Site::RollBackPrepared() {
  Reply reply = janitor_->Query(
      ToServerNames("SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts "
                    "WHERE gid ~ '^pgr_' AND database = current_database()"));
  for (const std::string& sql : std::exchange(reply.rows, {})) {
    if (reply.ok()) reply = janitor_->Query(sql);
  }
  return reply;
}

}  // namespace pgresidue
