#pragma once

// The real binary, as tests and benchmarks run it. Helpers abort when the set-up itself fails.

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "pgresidue/v1/service.pb.h"
#include "server/channel/client.h"

namespace pgresidue {

using Words = std::vector<std::string>;

// The toolchain's PostgreSQL, which needs no build.
std::string InstalledPostgres();
// The binary under test: $PGRESIDUE_BINARY, or the one among the test's data.
std::string Binary();

// Polls for up to two minutes.
bool Eventually(const std::function<bool()>& condition);

// The descendants of a process, and their clusters' folders, as they are now.
class Footprint {
 public:
  explicit Footprint(pid_t root);

  // Children first.
  const std::vector<pid_t>& processes() const { return processes_; }
  int clusters() const { return static_cast<int>(folders_.size()); }
  // Waits until all of it is gone.
  bool Vanishes() const;

 private:
  std::vector<pid_t> processes_;
  std::vector<std::filesystem::path> folders_;
};

// A program in a process group of its own, whose output is kept. The destructor kills it.
class Child {
 public:
  // `variables` are like "NAME=value", on top of ours less PGRESIDUE_SERVER and PGRESIDUE_TOKEN.
  explicit Child(const Words& argv, const Words& variables = {});
  Child(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  void Signal(int signal) const;
  bool HasEnded();
  // Its exit code, or 128 plus its signal.
  int Wait();
  std::string output() const;
  std::string errors() const;

 private:
  int output_;
  int errors_;
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

// `pgresidue serve` on a store of its own and that store's socket.
class TestService {
 public:
  TestService();
  ~TestService();

  // Starts it, or starts it again, and waits until it listens.
  void Start(const Words& options = {});
  void Kill();

  const std::filesystem::path& folder() const { return folder_.path(); }
  std::string state_dir() const { return folder() / "state"; }
  std::string address() const { return "unix:" + state_dir() + "/socket"; }
  // The address of its listener on 127.0.0.1.
  std::string tcp_address() const;
  Child& process() { return *process_; }
  Client& client() { return *client_; }

  std::string Create(const v1::Run& run);
  v1::Run Get(const std::string& name);
  absl::Status Cancel(const std::string& name);
  // Up to the run's end.
  std::vector<v1::RunEvent> Watch(const std::string& name, std::int64_t after = 0);
  v1::Run Await(const std::string& name) { return Watch(name).back().ended(); }
  void AwaitSearching(const std::string& name);

  // Runs `pgresidue tokens create`, and returns the secret.
  std::string CreateToken(const std::string& name, const std::string& role) const;

 private:
  TemporaryFolder folder_;
  std::optional<Child> process_;
  std::unique_ptr<Client> client_;
};

// Verifications of InstalledPostgres with one job: a short one, one that lasts an hour,
// and one that lasts an hour on a server that loses rows.
v1::Run ShortRun(int scenarios = 1);
v1::Run LongRun();
v1::Run LongFailingRun();

// Set-up SQL after which a server loses some of the rows that it is given.
extern const char* const kLosesRows;

}  // namespace pgresidue
