#include "server/worker/worker.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/stop.h"
#include "jobs/job.h"
#include "server/worker/sandboxed_job.h"
#include "server/worker/socket_reporter.h"

namespace pgresidue {
namespace {

// A worker starts with all signals blocked. Until it had a session of its own, it also got those
// that were meant for the service's process group, so only the service's own count.
void AcceptSignals(pid_t service) {
  sigset_t all;
  sigfillset(&all);
  siginfo_t early = {};
  const timespec no_wait = {};
  while (sigtimedwait(&all, &early, &no_wait) > 0) {
    if (early.si_signo == SIGTERM && early.si_pid == service) RequestStop();
  }
  sigprocmask(SIG_UNBLOCK, &all, nullptr);
}

}  // namespace

int WorkerMain() {
  StopOnSignals();
  const pid_t service = getppid();
  AcceptSignals(service);
  prctl(PR_SET_NAME, "pgresidue");
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != service) return 3;
  // The socket moves out of the way, so that no program that the job starts inherits it.
  const int socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
  if (socket < 0 || std::freopen("/dev/null", "r", stdin) == nullptr) return 3;
  v1::WorkerRequest request;
  if (!request.ParseFromFileDescriptor(socket) || request.cache_dir().empty()) return 3;

  SocketReporter reporter(socket);
  if (request.has_task()) {
    reporter.End(DoTask(request, reporter));
    return 0;
  }
  reporter.Phase("starting", std::nullopt);
  if (request.has_sandbox()) {
    RunSandboxed(request, reporter);
  } else {
    reporter.End(RunJob(request.spec(), request.cache_dir(), reporter));
  }
  return 0;
}

}  // namespace pgresidue
