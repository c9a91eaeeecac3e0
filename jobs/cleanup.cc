// Removing what killed searches left on a running server.

#include "absl/strings/str_join.h"
#include "jobs/kind.h"
#include "verifier/execute/attached.h"

namespace pgresidue {
namespace {

absl::Status ValidateCleanup(const v1::RunSpec& spec) {
  if (spec.subject().target().has_dsn()) return absl::OkStatus();
  return Refuse("cleanup needs subject.target.dsn: our own clusters leave nothing behind");
}

absl::StatusOr<v1::JobResult> RunCleanup(Job& job) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ScenarioServer> server,
                   ScenarioServer::Open(*job.sides.target, job.spec.subject()));
  ASSIGN_OR_RETURN(const std::vector<std::string> dropped, DropLeftovers(*server));
  v1::JobResult result;
  result.mutable_evidence()->set_leftovers_removed(static_cast<int>(dropped.size()));
  if (!dropped.empty()) result.add_notices("Dropped " + absl::StrJoin(dropped, ", ") + ".");
  return result;
}

Ruling RuleOnCleanup(const v1::RunSpec& /*spec*/, const v1::JobResult& result) {
  return Rule(v1::VERDICT_PASS, "removed $0 that killed runs had left",
              Counted(result.evidence().leftovers_removed(), "object"));
}

}  // namespace

std::vector<JobKind> CleanupJobs() {
  return {{.which = v1::RunSpec::kCleanup,
           .run = RunCleanup,
           .rule = RuleOnCleanup,
           .validate = ValidateCleanup,
           .own_code = [](const v1::RunSpec&) { return std::string(); }}};
}

}  // namespace pgresidue
