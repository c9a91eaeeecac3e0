#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "base/status.h"
#include "pgresidue/v1/host.pb.h"

namespace pgresidue {

// A running worker (server/worker.h), as the service sees it. It belongs to the thread that started
// it, and stops if that thread ends. The destructor kills it if it still runs.
class WorkerProcess {
 public:
  // The worker gets a session of its own, so that the terminal's Ctrl-C does not reach it, and
  // neither the service's token nor libpq's environment variables.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(const v1::WorkerRequest& request);
  WorkerProcess(const WorkerProcess&) = delete;
  ~WorkerProcess();

  pid_t pid() const { return pid_; }

  // Its next message, or nothing if none comes in time. An error, with the cause, once it has died
  // and all its messages are read.
  absl::StatusOr<std::optional<v1::WorkerMessage>> Next(std::chrono::milliseconds timeout);

  void AskToStop() const;

  // The last 64 KB that it wrote to standard output and error.
  const std::string& output() const { return output_; }

 private:
  WorkerProcess() = default;
  // Whether anything arrived.
  bool Receive(std::chrono::milliseconds timeout);
  bool HasEnded();

  pid_t pid_ = 0;
  std::optional<int> wait_status_;
  int socket_ = -1;
  int output_pipe_ = -1;
  std::string received_;
  std::string output_;
};

}  // namespace pgresidue
