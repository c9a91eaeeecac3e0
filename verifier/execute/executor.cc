#include "verifier/execute/executor.h"

#include "base/stop.h"
#include "postgres/client/crash_log.h"
#include "postgres/client/psql.h"
#include "verifier/execute/sessions.h"
#include "verifier/execute/turns.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

using End = Outcome::End;

// Dead catalog rows slow every later scenario, and a new cluster costs less than a vacuum.
constexpr int kTablesPerCluster = 6000;

void Keep(Outcome outcome, History& history) {
  if (!outcome.ok() && !history.aftermath) history.aftermath = std::move(outcome);
}

}  // namespace

Patience PatienceFor(const v1::Scenario& scenario) {
  return std::chrono::seconds(8) + std::chrono::milliseconds(20) * CountTables(scenario);
}

absl::StatusOr<History> Executor::Run(const v1::Scenario& scenario, const Prediction& prediction,
                                      Patience patience,
                                      const std::function<bool(const History&)>& go_on) {
  History history;
  if (scenario.steps().empty()) return history;
  if (const std::string why = WhyForbidden(scenario, server_->access()); !why.empty())
    return absl::FailedPreconditionError("the server must not get the step kind " + why);
  RETURN_IF_ERROR(server_->SetReplicated(NeedsReplicas(scenario)));
  // Of what was logged between scenarios, only a crash is this one's to report.
  if (std::string log = server_->TakeLog(); !CrashInLog(log).empty())
    history.server_log = std::move(log);
  if (Restarts(scenario)) {
    // Recovery then replays this scenario alone. What the crash orphans must not meet the next.
    server_->janitor().Query("CHECKPOINT");
    tables_since_renewal_ = kTablesPerCluster;
  }
  if (NeedsOwnDatabase(scenario)) RETURN_IF_ERROR(server_->EnterOwnDatabase());
  Sessions sessions(*server_, NeedsExtension(scenario), patience, history);
  Turns turns(scenario, prediction, sessions);
  End end = End::kAnswered;
  EdgeLog* const edges = server_->edges();
  const auto note_edges = [&] {
    for (const Edge edge :
         edges == nullptr || history.steps.empty() ? std::vector<Edge>() : edges->Take())
      history.edges.push_back({edge, static_cast<int>(history.steps.size()) - 1});
  };
  if (edges != nullptr) edges->Reset();
  for (int i = 0; i < scenario.steps_size() && !StopRequested(); ++i) {
    std::optional<Outcome> next = turns.Next();
    history.deadlocked = !next;
    if (!next) break;
    const Outcome& outcome = history.steps.emplace_back(*std::move(next));
    note_edges();
    end = outcome.end;
    if (end != End::kAnswered) break;
    const bool closes_next = i + 1 < scenario.steps_size() &&
                             scenario.steps(i + 1).parts().empty() &&
                             scenario.steps(i + 1).connection() == scenario.steps(i).connection();
    if (!prediction.steps[i].Allows(outcome.sqlstate) || outcome.loss == Outcome::Loss::kServer ||
        (outcome.loss == Outcome::Loss::kSession && !closes_next)) {
      break;
    }
    if (go_on && !go_on(history)) break;
  }
  history.order = turns.order();
  if (!history.steps.empty() && history.steps.back().loss == Outcome::Loss::kServer) {
    sessions.Abandon();
    tables_since_renewal_ = 0;
    RETURN_IF_ERROR(server_->Recover());
    return history;
  }
  if (end == End::kAnswered && Prepares(scenario)) server_->RollBackPrepared();
  // Others' SQL may log anything. What it leaves must still go without complaint.
  if (end == End::kAnswered && NeedsOwnDatabase(scenario)) {
    if (const std::string log = server_->TakeLog(); !CrashInLog(log).empty())
      history.server_log += log;
  }
  if (end == End::kAnswered && !StopRequested()) {
    Keep(sessions.CloseAll(), history);
    note_edges();
    if (history.aftermath) end = history.aftermath->end;
  }
  if (StopRequested()) {
    if (!server_->is_private()) sessions.Drop(SharedTables(scenario));
    if (!server_->is_private() && NeedsOwnDatabase(scenario)) server_->LeaveOwnDatabase();
    return absl::CancelledError("stopped");
  }
  const absl::Status tidied = TidyUp(scenario, end, sessions, history);
  // A crash is worth reporting even if the server does not come back.
  if (history.crash.empty()) RETURN_IF_ERROR(tidied);
  return history;
}

absl::StatusOr<PsqlRun> Executor::RunRepro(const v1::Scenario& scenario, const std::string& repro,
                                           Patience patience, const ReproClient& client) {
  const std::string script = server_->ToServerNames(repro);
  if (NeedsOwnDatabase(scenario)) RETURN_IF_ERROR(server_->EnterOwnDatabase());
  if (!client.setup.empty()) {
    ASSIGN_OR_RETURN(const auto session, server_->OpenSession(/*loads_extension=*/false));
    for (const std::string& sql : client.setup) session->Query(server_->ToServerNames(sql));
  }
  const bool by_psql = client.argv.empty();
  const ProcessOptions process = {.input = script, .timeout = patience, .separate_errors = by_psql};
  std::vector<std::string> argv = client.argv;
  argv.push_back("dbname=" + server_->parameters()["dbname"]);
  ASSIGN_OR_RETURN(
      ProcessResult psql,
      by_psql ? RunPsqlWith(*server_, {"-q", "-vON_ERROR_STOP=1", "-vVERBOSITY=verbose", "-f", "-"},
                            process)
              : RunClient(argv, server_->parameters(), process));
  constexpr int kConnectionLost = 2;
  End end = by_psql && psql.exit_code == kConnectionLost ? End::kConnectionLost : End::kAnswered;
  if (psql.timed_out) end = End::kNoAnswer;
  History history;
  Sessions none(*server_, NeedsExtension(scenario), PatienceFor(scenario), history);
  if (end == End::kAnswered) server_->RollBackPrepared();
  RETURN_IF_ERROR(TidyUp(scenario, end, none, history));
  // A crash in our own tidying is not the script's doing.
  const bool tidying = history.aftermath && history.aftermath->moment == Moment::kTidying;
  return PsqlRun{std::move(psql), tidying && end == End::kAnswered ? "" : history.crash};
}

// Notes how the server died, if it has, and what it logged.
void Executor::ReadTrouble(End end, const Sessions& sessions, History& history) {
  if (!history.crash.empty()) return;
  std::string log = history.server_log + server_->TakeLog();
  if (end == End::kConnectionLost || !CrashInLog(log).empty()) {
    history.crash = server_->AwaitCrash(log);
    history.crash_may_be_foreign = !server_->is_private() && !sessions.one_died();
  }
  if (std::string untold = sessions.Untold(log);
      !untold.empty() && end == End::kAnswered && !history.aftermath) {
    history.aftermath = {.moment = Moment::kUnprompted, .warning = std::move(untold)};
    history.server_log = log;
  }
  if (end != End::kAnswered || !history.crash.empty()) history.server_log = std::move(log);
  if (end == End::kAnswered && !history.crash.empty()) {
    history.aftermath = {.end = End::kConnectionLost, .moment = Moment::kUnprompted};
  }
}

absl::Status Executor::TidyUp(const v1::Scenario& scenario, End end, Sessions& sessions,
                              History& history) {
  const bool is_private = server_->is_private();
  if (end != End::kAnswered) {
    ReadTrouble(end, sessions, history);
    sessions.Abandon();
    RETURN_IF_ERROR(server_->Recover());
    tables_since_renewal_ = 0;
    if (is_private) return absl::OkStatus();
  }
  Outcome dropped = sessions.Drop(SharedTables(scenario));
  if (dropped.ok() && NeedsOwnDatabase(scenario)) {
    const Reply left = server_->LeaveOwnDatabase();
    dropped = {.end = left.end,
               .sqlstate = left.sqlstate,
               .message = left.message,
               .moment = Moment::kTidying};
  }
  if (StopRequested()) return absl::CancelledError("stopped");
  // A crash counts for more than the error that came before it.
  if (dropped.end == End::kConnectionLost && end == End::kAnswered) history.aftermath.reset();
  Keep(dropped, history);
  ReadTrouble(dropped.end, sessions, history);
  if (!is_private) {
    history.left_tables = !dropped.ok();
    return dropped.ok() ? absl::OkStatus() : server_->Abandon();
  }
  tables_since_renewal_ += CountTables(scenario);
  // Tables that a session could not drop would fail the next session, for no fault of its own.
  const bool went_wrong = history.aftermath || sessions.any_spoilt() ||
                          (!history.steps.empty() && !history.steps.back().ok());
  const auto has_orphans = [&] {
    return !server_->janitor()
                .Query("SELECT 1 FROM pg_class WHERE relpersistence = 't' LIMIT 1")
                .rows.empty();
  };
  if (dropped.ok() && history.crash.empty() && !(went_wrong && has_orphans()) &&
      tables_since_renewal_ < kTablesPerCluster) {
    return absl::OkStatus();
  }
  tables_since_renewal_ = 0;
  return server_->Recover();
}

}  // namespace pgresidue
