#pragma once

// Processes that cannot outlive the process that made them, even if it or its whole
// process group is killed with SIGKILL. Each has a small forked watcher in a session of its own.
// A forked child's copy of one of these objects is inert: destroying it ends nothing.

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace pgresidue {

using Environment = std::map<std::string, std::string>;

struct Account {
  uid_t user;
  gid_t group;
};

// What to execute. It starts with default signals, umask 022, no core files and no terminal.
struct Program {
  std::vector<std::string> argv;   // The first is a path; PATH is not searched.
  Environment environment;         // All of it: nothing is inherited.
  std::filesystem::path folder;    // Empty means ours.
  std::optional<Account> account;  // Unset means ours. Only root can set it.
  int polite_signal = 0;           // If set, gives it a moment to clean up before SIGKILL.
  int held_descriptor = -1;        // Stays open until every process is gone; meant for a lock.
};

// A forked process that waits for its owner to release it or to die.
class Watcher {
 public:
  // Runs `job` in the fork, with no descriptors but `kept` and a socket to the owner. The job's
  // `released` waits briefly, less if a child exits, and says whether it is time to finish.
  using Job = std::function<void(int socket, const std::function<bool()>& released)>;
  static absl::StatusOr<std::unique_ptr<Watcher>> Start(std::vector<int> kept, const Job& job);

  Watcher(const Watcher&) = delete;
  // Releases it and waits until it has finished.
  ~Watcher();

  int socket() const { return socket_; }

 private:
  Watcher(pid_t owner, pid_t process, int socket)
      : owner_(owner), process_(process), socket_(socket) {}
  pid_t owner_;
  pid_t process_;
  int socket_;
};

// A running program. All its descendants end when it exits or this object goes, also those that
// left its process group.
class Supervised {
 public:
  // The descriptors stay the caller's. UNAVAILABLE if the program cannot be executed.
  static absl::StatusOr<Supervised> Start(const Program& program, int input, int output, int error);

  // Its exit code, or 128 plus the signal that ended it; nothing if it still runs after `patience`.
  std::optional<int> Wait(std::chrono::milliseconds patience);

 private:
  explicit Supervised(std::unique_ptr<Watcher> watcher) : watcher_(std::move(watcher)) {}
  std::unique_ptr<Watcher> watcher_;
  std::optional<int> exit_code_;
};

}  // namespace pgresidue
