#include "base/stop.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace pgresidue {
namespace {
using Clock = std::chrono::steady_clock;

std::atomic<bool> stop_requested = false;
std::atomic<Clock::time_point> deadline = Clock::time_point::max();
}  // namespace

void StopOnSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int) { RequestStop(); };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaction(signal, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void RequestStop() { stop_requested = true; }

bool StopRequested() { return stop_requested || Clock::now() >= deadline.load(); }

StopDeadline::StopDeadline(Clock::time_point time) { deadline = time; }

StopDeadline::~StopDeadline() { deadline = Clock::time_point::max(); }

}  // namespace pgresidue
