#pragma once

namespace pgresidue {

// The argument with which the service executes its own binary to get a worker.
inline constexpr const char* kWorkerCommand = "--internal-worker";

// Reads one WorkerRequest from the socket on standard input, does the job, and answers there with
// WorkerMessages, each after its length. SIGTERM, which the service's death also sends, makes it
// report what it has. Returns the exit code. Call it before any thread exists.
int WorkerMain();

}  // namespace pgresidue
