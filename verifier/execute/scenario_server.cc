#include "verifier/execute/scenario_server.h"

#include <random>
#include <thread>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/stop.h"
#include "base/text.h"
#include "postgres/client/crash_log.h"
#include "verifier/execute/attached.h"
#include "verifier/execute/fixtures.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {

std::string WhyForbidden(const StepKind& kind, Access access) {
  if (kind.access <= access) return "";
  return kind.access == Access::kPrivate ? "it is done only to clusters of our own"
                                         : "the server may be shared (see --disposable)";
}

std::string WhyForbidden(const v1::Scenario& scenario, Access access) {
  for (const v1::Step& step : scenario.steps()) {
    for (const std::string_view name : KindsOf(step)) {
      const StepKind* kind = FindKind(name);
      if (kind != nullptr && kind->access > access)
        return absl::StrCat(name, ": ", WhyForbidden(*kind, access));
    }
  }
  return "";
}

absl::Status Require(const Reply& reply, std::string_view doing) {
  if (reply.ok()) return absl::OkStatus();
  if (StopRequested()) return absl::CancelledError("stopped");
  return absl::UnavailableError(absl::StrCat(
      doing,
      " failed: ", reply.end == Reply::End::kNoAnswer ? "no answer in time" : reply.message));
}

absl::StatusOr<const ShippedExtension*> FindExtension(Connection& connection,
                                                      const std::string& sql) {
  const Reply names = connection.Query(sql);
  RETURN_IF_ERROR(Require(names, "listing the extensions"));
  for (const ShippedExtension* extension : ShippedExtensions()) {
    if (absl::c_linear_search(names.rows, extension->name)) return extension;
  }
  return nullptr;
}

ScenarioServer::ScenarioServer(std::unique_ptr<Server> server, const v1::Subject& subject)
    : ServerWrapper(std::move(server)), subject_(subject), prefix_(kNamePrefix) {
  if (!is_private()) DrawKey();
}

void ScenarioServer::DrawKey() {
  key_ = static_cast<int>(std::random_device()() >> 1);
  prefix_ = absl::StrFormat("pgresidue_%08x_", key_);
}

absl::StatusOr<std::unique_ptr<ScenarioServer>> ScenarioServer::Open(const Side& side,
                                                                     const v1::Subject& subject) {
  ASSIGN_OR_RETURN(std::unique_ptr<Server> started, side.Start());
  if (!started->is_private()) RETURN_IF_ERROR(RefuseTransactionPooler(*started));
  std::unique_ptr<ScenarioServer> server(new ScenarioServer(std::move(started), subject));
  RETURN_IF_ERROR(server->OpenJanitor());
  server->AddFixtures();
  return server;
}

absl::Status ScenarioServer::OpenJanitor() {
  in_own_database_ = false;
  ASSIGN_OR_RETURN(janitor_, OpenSession(/*loads_extension=*/false));
  ASSIGN_OR_RETURN(extension_, FindExtension(*janitor_, "SELECT extname FROM pg_extension"));
  if (is_private()) return absl::OkStatus();
  return Require(
      janitor_->Query(absl::StrFormat("SELECT pg_advisory_lock(%d, %d)", kLockClass, key_)),
      "taking the run's advisory lock");
}

std::vector<std::string> ScenarioServer::Prelude(bool loads_extension) const {
  std::vector<std::string> prelude(subject_.session_sql().begin(), subject_.session_sql().end());
  if (!subject_.table_am().empty()) {
    prelude.push_back("SET default_table_access_method = " + SqlLiteral(subject_.table_am()));
  }
  if (loads_extension && extension_ != nullptr && is_private()) {
    prelude.push_back("LOAD '" + extension_->name + "'");
  }
  return prelude;
}

Reply ScenarioServer::StartSession(Connection& connection, bool loads_extension,
                                   Patience patience) {
  std::vector<std::string> statements = Prelude(loads_extension);
  if (!is_private()) {
    // They end our work, and free our locks, even if this process is killed or cut off.
    statements.insert(statements.begin(),
                      absl::StrCat("SET statement_timeout = '", is_shared() ? "30s" : "10min",
                                   "'; SET lock_timeout = '20s'; "
                                   "SET idle_in_transaction_session_timeout = '10min'"));
  }
  for (const std::string& sql : statements) {
    if (Reply reply = connection.Query(sql, patience); !reply.ok()) return reply;
  }
  return {};
}

absl::StatusOr<std::unique_ptr<Connection>> ScenarioServer::OpenSession(bool loads_extension) {
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, Connect());
  const Reply reply = StartSession(*connection, loads_extension, std::chrono::seconds(30));
  if (reply.end == Reply::End::kAnswered && !reply.ok()) {
    return absl::InvalidArgumentError("a session could not start (--session-sql, --table-am): " +
                                      reply.message);
  }
  RETURN_IF_ERROR(Require(reply, "starting a session"));
  return connection;
}

absl::Status ScenarioServer::EnterOwnDatabase() {
  // Others may be connected to a running server's database, and then it cannot be copied.
  const std::string create = ToServerNames(
      absl::StrCat("CREATE DATABASE ", kOwnDatabase, is_private() ? " TEMPLATE postgres" : ""));
  Reply reply =
      janitor_->Query(create + (is_private() && copies_files_ ? " STRATEGY file_copy" : ""));
  if (reply.sqlstate == "42601" && std::exchange(copies_files_, false))
    reply = janitor_->Query(create);
  RETURN_IF_ERROR(Require(reply, "creating a database"));
  in_own_database_ = true;
  return absl::OkStatus();
}

Reply ScenarioServer::LeaveOwnDatabase() {
  in_own_database_ = false;
  return janitor_->Query(ToServerNames(absl::StrCat("DROP DATABASE IF EXISTS ", kOwnDatabase)));
}

ConnectionParameters ScenarioServer::parameters() const {
  ConnectionParameters parameters = ServerWrapper::parameters();
  if (in_own_database_) parameters["dbname"] = ToServerNames(kOwnDatabase);
  return parameters;
}

std::string ScenarioServer::ToServerNames(std::string_view sql) const {
  return absl::StrReplaceAll(sql, {{kNamePrefix, prefix_}});
}

std::string ScenarioServer::FromServerNames(std::string_view text) const {
  return absl::StrReplaceAll(text, {{prefix_, kNamePrefix}});
}

bool ScenarioServer::ExitedCleanly(int pid) {
  // Behind a pooler the backends live on. Otherwise one that is still listed died before it could
  // remove itself, whether or not the postmaster has noticed yet.
  const Reply listed = janitor_->Query(
      is_private() ? absl::StrCat("SELECT 1 FROM pg_stat_get_activity(", pid, ")") : "");
  return listed.ok() && listed.rows.empty();
}

std::string ScenarioServer::AwaitCrash(std::string& log) {
  for (int attempt = 0; attempt < 300 && !StopRequested(); ++attempt) {
    if (is_private()) {
      log += TakeLog();
      if (ReportsDeath(log)) break;
    } else if (janitor_->HasEnded()) {
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  // The postmaster tells every other session why it is ending them. One that is just sending an
  // answer cannot pass that on, so the janitor has been left idle.
  if (!is_private()) janitor_->Query("");
  if (!is_private() && janitor_->told_of_crash()) return "a server process crashed";
  return CrashInLog(log);
}

absl::Status ScenarioServer::SetReplicated(bool replicated) {
  if (!replicated) return replicas_ ? Recover() : absl::OkStatus();
  if (!replicas_) {
    janitor_->Close(std::chrono::seconds(3));
    ASSIGN_OR_RETURN(replicas_, Replicas::Start(*this));
    RETURN_IF_ERROR(OpenJanitor());
  }
  return Require(janitor_->Query("DELETE FROM pgr_replicated"), "emptying the replicated table");
}

absl::Status ScenarioServer::Recover() {
  replicas_.reset();
  in_own_database_ = false;
  RETURN_IF_ERROR(Renew());
  RETURN_IF_ERROR(OpenJanitor());
  AddFixtures();
  return absl::OkStatus();
}

absl::Status ScenarioServer::Restart() {
  RETURN_IF_ERROR(ServerWrapper::Restart());
  return OpenJanitor();
}

// A crash shows in the log, which the next scenario reads.
void ScenarioServer::AddFixtures() {
  if (!is_private()) return;
  for (const Fixture& fixture : AllFixtures()) {
    for (const std::string& sql : fixture.statements) {
      if (!janitor_->Query(sql).ok()) break;
    }
  }
}

absl::Status ScenarioServer::Abandon() {
  DrawKey();
  return Recover();
}

Reply ScenarioServer::RollBackPrepared() {
  Reply reply = janitor_->Query(
      ToServerNames("SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts "
                    "WHERE gid ~ '^pgr_' AND database = current_database()"));
  for (const std::string& sql : std::exchange(reply.rows, {})) {
    if (reply.ok()) reply = janitor_->Query(sql);
  }
  return reply;
}

}  // namespace pgresidue
