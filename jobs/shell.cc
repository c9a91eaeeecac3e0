// Keeps a server running for someone to look into.

#include <thread>

#include "base/stop.h"
#include "jobs/kind.h"

namespace pgresidue {
namespace {

absl::Status ValidateShell(const v1::RunSpec& spec) {
  const v1::ServerSpec& server =
      spec.shell().baseline() ? spec.subject().baseline() : spec.subject().target();
  return server.has_dsn() ? Refuse("shell: that server is already running; use psql")
                          : absl::OkStatus();
}

absl::StatusOr<v1::JobResult> Serve(Job& job) {
  const bool of_baseline = job.spec.shell().baseline();
  ASSIGN_OR_RETURN(job.sides, Provision(job.spec.subject(), /*assertions=*/true, job.cache,
                                        job.reporter, {.without_baseline = !of_baseline}));
  const Side* side = (of_baseline ? job.sides.baseline : job.sides.target).get();
  if (side == nullptr) return Refuse("shell.baseline: there is no baseline");
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, side->Start());
  v1::Progress progress;
  progress.set_phase("serving " + side->description().title());
  progress.set_socket_folder(server->parameters().at("host"));
  job.reporter.Searching(progress);
  const auto end = std::chrono::steady_clock::now() + std::chrono::hours(8);
  while (!StopRequested() && std::chrono::steady_clock::now() < end)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  job.reporter.Artifact("server.log", server->TakeLog());
  return v1::JobResult();
}

Ruling RuleOnShell(const v1::RunSpec& /*spec*/, const v1::JobResult& /*result*/) {
  return {v1::VERDICT_PASS, "the server has stopped"};
}

}  // namespace

std::vector<JobKind> ShellJobs() {
  return {{v1::RunSpec::kShell, Serve, RuleOnShell, ValidateShell, JobKind::Builds::kNothing}};
}

}  // namespace pgresidue
