#include "base/supervisor.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

// The entries of a folder in /proc whose names are numbers.
std::vector<int> NumbersIn(const char* folder) {
  std::vector<int> numbers;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    int number = 0;
    if (absl::SimpleAtoi(entry->path().filename().string(), &number)) numbers.push_back(number);
  }
  return numbers;
}

void KillChildrenOf(pid_t parent) {
  const std::string parent_field = absl::StrCat(" ", parent, " ");
  for (const pid_t process : NumbersIn("/proc")) {
    const absl::StatusOr<std::string> stat = ReadFile(absl::StrCat("/proc/", process, "/stat"));
    const std::size_t name_end = stat.ok() ? stat->rfind(')') : std::string::npos;
    // The name is followed by a one-letter state and the parent's id.
    if (name_end != std::string::npos && stat->substr(name_end + 3).starts_with(parent_field)) {
      kill(process, SIGKILL);
    }
  }
}

void Send(int socket, int number) { send(socket, &number, sizeof number, MSG_NOSIGNAL); }

std::optional<int> Receive(int socket) {
  int number = 0;
  ssize_t count = 0;
  do {
    count = recv(socket, &number, sizeof number, MSG_WAITALL);
  } while (count < 0 && errno == EINTR);
  return count == sizeof number ? std::optional(number) : std::nullopt;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Returns only on failure, with errno set.
void Execute(Program program, std::array<int, 3> streams) {
  setpgid(0, 0);
  for (int& stream : streams) stream = fcntl(stream, F_DUPFD_CLOEXEC, 3);
  for (int number = 0; number < 3; ++number) dup2(streams[number], number);
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  umask(022);
  if (program.account && (setgroups(0, nullptr) != 0 || setgid(program.account->group) != 0 ||
                          setuid(program.account->user) != 0)) {
    return;
  }
  prctl(PR_SET_PDEATHSIG, program.polite_signal != 0 ? program.polite_signal : SIGKILL);
  if (!program.folder.empty() && chdir(program.folder.c_str()) != 0) return;
  std::vector<std::string> variables;
  variables.reserve(program.environment.size());
  for (const auto& [name, value] : program.environment) {
    variables.push_back(absl::StrCat(name, "=", value));
  }
  execve(program.argv[0].c_str(), Pointers(program.argv).data(), Pointers(variables).data());
}

// Tells the owner 0 or the errno of a failed start, and later the exit code.
void Supervise(const Program& program, const std::array<int, 3>& streams, int socket,
               const std::function<bool()>& released) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::array<int, 2> report = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report.data()) != 0) {
    return Send(socket, errno);
  }
  const pid_t child = fork();
  if (child < 0) return Send(socket, errno);
  if (child == 0) {
    // The watcher closed its standard streams, so the report may sit where they are about to go.
    const int failure = fcntl(report[1], F_DUPFD_CLOEXEC, 3);
    Execute(program, streams);
    Send(failure, errno);
    _exit(127);
  }
  close(report[1]);
  for (const int stream : streams) close(stream);
  Send(socket, Receive(report[0]).value_or(0));

  std::optional<int> exit_code;
  const auto has_children = [&] {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended != child) continue;
      exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return ended == 0;
  };
  const auto await_exit = [&](milliseconds patience) {
    const auto deadline = steady_clock::now() + patience;
    while (has_children() && !exit_code && steady_clock::now() < deadline) {
      std::this_thread::sleep_for(milliseconds(1));
    }
  };
  while (has_children() && !exit_code && !released()) {
  }
  if (!exit_code && program.polite_signal != 0) {
    kill(child, program.polite_signal);
    kill(child, SIGCONT);
    await_exit(milliseconds(200));
    if (!exit_code) KillChildrenOf(child);  // It may be waiting for one that hangs.
    await_exit(milliseconds(1000));
  }
  if (!exit_code) kill(-child, SIGKILL);
  // Orphans become our children, so this reaches every generation.
  while (has_children()) {
    KillChildrenOf(getpid());
    std::this_thread::sleep_for(milliseconds(1));
  }
  Send(socket, exit_code.value_or(128 + SIGKILL));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Watcher>> Watcher::Start(std::vector<int> kept, const Job& job) {
  std::array<int, 2> sockets = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    return absl::UnavailableError(absl::StrCat("cannot make a socket: ", std::strerror(errno)));
  }
  const pid_t owner = getpid();
  const pid_t process = fork();
  if (process != 0) {
    const int fork_error = errno;
    close(sockets[1]);
    if (process > 0) return std::unique_ptr<Watcher>(new Watcher(owner, process, sockets[0]));
    close(sockets[0]);
    return absl::UnavailableError(absl::StrCat("cannot fork: ", std::strerror(fork_error)));
  }

  setsid();
  prctl(PR_SET_NAME, "pg-watcher");  // So that killing pgresidue by name spares it.
  sigset_t blocked;
  sigfillset(&blocked);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
  sigdelset(&blocked, SIGCHLD);
  std::signal(SIGCHLD, [](int) {});
  const int socket = sockets[1];
  kept.push_back(socket);
  for (const int descriptor : NumbersIn("/proc/self/fd")) {
    if (std::ranges::find(kept, descriptor) == kept.end()) {
      close(descriptor);
    } else {
      fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    }
  }
  job(socket, [&] {
    // The owner's forks inherit its end of the socket, so its death need not close it.
    pollfd release = {.fd = socket, .events = POLLIN};
    const timespec interval = {.tv_nsec = 100'000'000};
    return ppoll(&release, 1, &interval, &blocked) > 0 || getppid() != owner;
  });
  _exit(0);
}

Watcher::~Watcher() {
  if (getpid() == owner_) {
    shutdown(socket_, SHUT_WR);
    while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  close(socket_);
}

absl::StatusOr<Supervised> Supervised::Start(const Program& program, int input, int output,
                                             int error) {
  ASSIGN_OR_RETURN(std::unique_ptr<Watcher> watcher,
                   Watcher::Start({input, output, error, program.held_descriptor},
                                  [&](int socket, const std::function<bool()>& released) {
                                    Supervise(program, {input, output, error}, socket, released);
                                  }));
  if (const int failure = Receive(watcher->socket()).value_or(ECHILD); failure != 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot run ", program.argv[0],
                     program.account ? absl::StrCat(" as user ", program.account->user) : "", ": ",
                     std::strerror(failure)));
  }
  return Supervised(std::move(watcher));
}

std::optional<int> Supervised::Wait(milliseconds patience) {
  pollfd report = {.fd = watcher_->socket(), .events = POLLIN};
  if (!exit_code_ && poll(&report, 1, static_cast<int>(patience.count())) > 0) {
    exit_code_ = Receive(report.fd).value_or(128 + SIGKILL);
  }
  return exit_code_;
}

}  // namespace pgresidue
