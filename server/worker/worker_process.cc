#include "server/worker/worker_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/frames.h"
#include "server/worker/worker.h"

namespace pgresidue {
namespace {

constexpr std::size_t kOutputBytes = 64 << 10;

absl::Status CannotStart(int error) {
  return absl::UnavailableError(absl::StrCat("cannot start a worker: ", std::strerror(error)));
}

std::vector<char*> WorkerEnvironment() {
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const bool libpqs = text.starts_with("PG") && !text.starts_with("PGRESIDUE_");
    if (!libpqs && !text.starts_with("PGRESIDUE_TOKEN=")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  return environment;
}

// Returns an errno.
int Spawn(pid_t& pid, int socket, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  // A signal to our process group must not kill it on its way into its own session.
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  std::string name = "pgresidue";
  std::string command = kWorkerCommand;
  const std::array<char*, 3> arguments = {name.data(), command.data(), nullptr};
  const int error = posix_spawn(&pid, "/proc/self/exe", &files, &attributes, arguments.data(),
                                WorkerEnvironment().data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

// Closes the descriptor at its end.
bool ReadSome(int& descriptor, std::string& into) {
  std::array<char, 65536> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
  if (count <= 0) {
    close(std::exchange(descriptor, -1));
    return false;
  }
  into.append(buffer.data(), count);
  return true;
}

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(
    const v1::WorkerRequest& request) {
  std::unique_ptr<WorkerProcess> worker(new WorkerProcess);
  {
    std::array<int, 2> sockets = {-1, -1};
    std::array<int, 2> pipe = {-1, -1};
    const bool opened = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) == 0 &&
                        pipe2(pipe.data(), O_CLOEXEC) == 0;
    worker->socket_ = sockets[0];
    worker->output_pipe_ = pipe[0];
    const absl::Cleanup close_their_ends = [&] {
      close(sockets[1]);
      close(pipe[1]);
    };
    if (!opened) return CannotStart(errno);
    if (const int error = Spawn(worker->pid_, sockets[1], pipe[1])) return CannotStart(error);
  }
  // If this fails the worker has died, and Next says how.
  WriteAll(worker->socket_, request.SerializeAsString()).IgnoreError();
  shutdown(worker->socket_, SHUT_WR);
  return worker;
}

WorkerProcess::~WorkerProcess() {
  if (pid_ > 0 && !HasEnded()) {
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }
  close(socket_);
  close(output_pipe_);
}

void WorkerProcess::AskToStop() const {
  if (!wait_status_) kill(pid_, SIGTERM);
}

bool WorkerProcess::HasEnded() {
  int status = 0;
  if (!wait_status_ && waitpid(pid_, &status, WNOHANG) != 0) wait_status_ = status;
  return wait_status_.has_value();
}

bool WorkerProcess::Receive(std::chrono::milliseconds timeout) {
  std::array<pollfd, 2> ready = {{{socket_, POLLIN, 0}, {output_pipe_, POLLIN, 0}}};
  if (poll(ready.data(), ready.size(), static_cast<int>(timeout.count())) <= 0) return false;
  if (ready[1].revents != 0) ReadSome(output_pipe_, output_);
  if (output_.size() > kOutputBytes) output_.erase(0, output_.size() - kOutputBytes);
  return ready[0].revents != 0 && ReadSome(socket_, received_);
}

absl::StatusOr<std::optional<v1::WorkerMessage>> WorkerProcess::Next(
    std::chrono::milliseconds timeout) {
  // The worker's children may hold the socket open, so its end does not show the worker's.
  const bool ended = HasEnded();
  v1::WorkerMessage message;
  do {
    ASSIGN_OR_RETURN(const bool complete, TakeFrame(received_, message));
    if (complete) return message;
  } while (Receive(ended ? std::chrono::milliseconds(0) : timeout));
  if (!ended) return std::nullopt;
  if (WIFSIGNALED(*wait_status_)) {
    const int signal = WTERMSIG(*wait_status_);
    return absl::UnavailableError(
        absl::StrCat("the worker died of signal ", signal, " (", strsignal(signal), ")"));
  }
  return absl::UnavailableError(
      absl::StrCat("the worker exited with code ", WEXITSTATUS(*wait_status_), " and no result"));
}

}  // namespace pgresidue
