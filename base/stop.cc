#include "base/stop.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace pgresidue {
namespace {
std::atomic<bool> stop_requested = false;
}

void StopOnSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int) { RequestStop(); };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaction(signal, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void RequestStop() { stop_requested = true; }

bool StopRequested() { return stop_requested; }

}  // namespace pgresidue
