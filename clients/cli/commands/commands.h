#pragma once

// The commands that call a service. Each returns its exit code, or an error to show.

#include "base/status.h"
#include "clients/cli/input/arguments.h"
#include "clients/cli/input/request.h"
#include "clients/cli/output.h"
#include "server/channel/client.h"

namespace pgresidue::cli {

struct Context {
  const Arguments& arguments;
  const Output& output;
  Client& client;
  bool is_private = false;  // The service ends with this command.
  Host host = Host::kThisOne;
};

using Exit = absl::StatusOr<int>;

// run_commands.cc
Exit RunAndReport(const Context& context);  // Those that make a run and wait for its verdict.
Exit WatchRun(const Context& context);
Exit ShowRun(const Context& context);
Exit MergeRuns(const Context& context);

// shell.cc
Exit OpenShell(const Context& context);

// stored_commands.cc
Exit ListRuns(const Context& context);
Exit CancelRuns(const Context& context);
Exit DeleteRuns(const Context& context);
Exit CompareRuns(const Context& context);
Exit ListFindings(const Context& context);
Exit ShowFinding(const Context& context);
Exit AcceptFindings(const Context& context);

// host_commands.cc
Exit ListCache(const Context& context);
Exit PruneCache(const Context& context);
Exit CreateToken(const Context& context);
Exit ListTokens(const Context& context);
Exit RevokeToken(const Context& context);
Exit ListFaults(const Context& context);
Exit ShowInfo(const Context& context);

// "runs/7" for "7" or "runs/7".
inline std::string FullRunName(const std::string& operand) {
  return operand.starts_with("runs/") ? operand : "runs/" + operand;
}

// 2 if the call or its input was wrong, and 3 if the machine or the connection failed.
int ExitCode(const absl::Status& error);

}  // namespace pgresidue::cli
