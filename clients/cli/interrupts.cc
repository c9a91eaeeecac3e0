#include "clients/cli/interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <initializer_list>

namespace pgresidue::cli {
namespace {

// `timeout` and some wrappers deliver one request twice: to the process and to its group.
constexpr std::int64_t kEchoMilliseconds = 20;

std::atomic<int> count = 0;
std::atomic<int> fatal_count = 0;
std::atomic<std::int64_t> last_milliseconds = 0;

void OnSignal(int /*signal*/) {
  timespec time = {};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const std::int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  if (now - last_milliseconds.exchange(now) < kEchoMilliseconds) return;
  if (++count >= fatal_count) _exit(3);
}

}  // namespace

void CountInterrupts(int fatal) {
  fatal_count = fatal;
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

int Interrupts() { return count; }

}  // namespace pgresidue::cli
