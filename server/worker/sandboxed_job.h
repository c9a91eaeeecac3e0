#pragma once

// How `serve` does a job. The worker fetches the inputs and builds what is ours. All other code
// runs in sandboxes, each with a second worker, and what one builds is trusted only by runs that
// have all of its code among theirs.

#include "base/status.h"
#include "pgresidue/v1/host.pb.h"
#include "server/worker/socket_reporter.h"

namespace pgresidue {

// Does the job of a request that has `sandbox`, up to its last message.
void RunSandboxed(const v1::WorkerRequest& request, SocketReporter& reporter);

// The work of the second worker, whose request has `task`.
absl::StatusOr<v1::JobResult> DoTask(const v1::WorkerRequest& request, SocketReporter& reporter);

// Makes a sandbox, and says why if this host does not allow it. The process must have one thread.
absl::Status TrySandbox();

}  // namespace pgresidue
