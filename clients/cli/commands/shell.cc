// psql on a server that a run keeps for it.

#include <cstdlib>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/tools.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/runner.h"
#include "clients/cli/interrupts.h"
#include "pgresidue/v1/service.pb.h"
#include "report/format.h"

namespace pgresidue::cli {
namespace {

// The run, once its server is ready, it has ended, or the user has interrupted.
absl::StatusOr<v1::Run> AwaitServer(Client& client, const std::string& name) {
  ProgressDisplay display = ProgressDisplay::OnStandardError();
  v1::GetRunRequest request;
  request.set_name(name);
  while (true) {
    ASSIGN_OR_RETURN(v1::Run run, client.Call<v1::Run>("GetRun", request));
    if (run.has_end_time() || !run.progress().socket_folder().empty() || Interrupts() > 0) {
      display.Clear();
      return run;
    }
    v1::RunEvent event;
    *event.mutable_progress() = run.progress();
    if (run.has_progress()) display.Show(event);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

absl::Status RunPsql(const v1::Run& run) {
  const std::string& folder = run.progress().socket_folder();
  if (!Exists(folder + "/.s.PGSQL.5432")) {
    return absl::FailedPreconditionError(
        "the server's socket is out of reach: run `shell` on the service's host, as its user");
  }
  ASSIGN_OR_RETURN(const std::filesystem::path psql, FindTool("psql"));
  ASSIGN_OR_RETURN(const TemporaryFolder own, TemporaryFolder::Create());
  std::string start = "\\set QUIET on\n";
  for (const std::string& sql : run.spec().subject().session_sql())
    absl::StrAppend(&start, sql, "\n;\n");
  start +=
      "SELECT pg_backend_pid() AS pid \\gset\n\\echo The backend is process :pid\n\\unset QUIET\n";
  RETURN_IF_ERROR(WriteFile(own.path() / "psqlrc", start));
  const std::string address =
      absl::StrCat("-h ", report::ShellWord(folder), " -p 5432 -U postgres -d postgres");
  Say(absl::StrCat(run.progress().phase(), "; for a second session: psql ", address));
  // system() leaves Ctrl-C to psql. The variables could send it to another server.
  const std::string command = absl::StrCat(
      "unset PGHOSTADDR PGSERVICE; PSQLRC=", report::ShellWord((own.path() / "psqlrc").string()),
      " exec ", report::ShellWord(psql.string()), " ", address);
  // NOLINTNEXTLINE(bugprone-command-processor): every word is quoted.
  return std::system(command.c_str()) == 0 ? absl::OkStatus()
                                           : absl::UnavailableError("psql ended with an error");
}

}  // namespace

Exit OpenShell(const Context& context) {
  ASSIGN_OR_RETURN(const v1::Run wanted, MakeRun(context.arguments, context.host));
  ASSIGN_OR_RETURN(v1::Run run, Submit(context.client, wanted));
  ASSIGN_OR_RETURN(run, AwaitServer(context.client, run.name()));
  if (run.has_end_time()) {
    Say(run.reason());
    return ExitCode(run);
  }
  const absl::Status used = Interrupts() > 0 ? absl::CancelledError("stopped") : RunPsql(run);
  v1::CancelRunRequest cancel;
  cancel.set_name(run.name());
  RETURN_IF_ERROR(context.client.Call<v1::Run>("CancelRun", cancel).status());
  RETURN_IF_ERROR(used);
  ProgressDisplay display = ProgressDisplay::OnStandardError();
  ASSIGN_OR_RETURN(run, Follow(context.client, run.name(), OnInterrupt::kLeave, display,
                               [](const v1::RunEvent&) {}));
  RETURN_IF_ERROR(context.output.Report("", run));
  return 0;
}

}  // namespace pgresidue::cli
