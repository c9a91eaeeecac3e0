#include "verifier/search/pool.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <exception>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/frames.h"
#include "base/stop.h"
#include "pgresidue/v1/searcher.pb.h"
#include "verifier/search/searcher.h"
#include "verifier/steer/kept.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

void Send(int pipe, v1::SearcherMessage message) {
  RepairText(message);
  if (!WriteAll(pipe, Frame(message)).ok()) RequestStop();
}

struct Process {
  pid_t pid = 0;
  int pipe = -1;
  std::string unread;
  v1::JobResult latest;
  v1::KeptScenarios kept;
  absl::Status status;
};

// The whole life of a forked process. An exception must not unwind into its copy of the parent's
// stack, whose destructors would remove what the other processes use.
[[noreturn]] void SearchAndExit(const Plan& plan, const Schedule& schedule,
                                SharedCounters& counters, int pipe) {
  StopOnSignals();
  absl::Status status;
  try {
    status = Search(plan, schedule, counters,
                    [&](v1::SearcherMessage message) { Send(pipe, std::move(message)); });
  } catch (const std::exception& error) {
    status = absl::InternalError(absl::StrCat("a fault in pgresidue itself: ", error.what()));
  }
  v1::SearcherMessage failure;
  failure.set_code(status.raw_code());
  failure.set_error(status.message());
  if (!status.ok()) Send(pipe, failure);
  _exit(0);
}

absl::StatusOr<Process> Fork(const Plan& plan, const Schedule& schedule, SharedCounters& counters) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot create a pipe");
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid == 0) {
    close(ends[0]);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    SearchAndExit(plan, schedule, counters, ends[1]);
  }
  absl::Status forked = pid > 0 ? absl::OkStatus()
                                : absl::UnavailableError(absl::StrCat(
                                      "cannot start a search process: ", std::strerror(errno)));
  close(ends[1]);
  if (forked.ok()) return Process{.pid = pid, .pipe = ends[0]};
  close(ends[0]);
  return forked;
}

// Reads what is waiting, and reaps the process at the end of its pipe.
void Receive(Process& process) {
  std::array<char, 65536> buffer;
  const ssize_t count = read(process.pipe, buffer.data(), buffer.size());
  if (count <= 0) {
    close(std::exchange(process.pipe, -1));
    int how = 0;
    if (waitpid(process.pid, &how, 0) == process.pid && how != 0) {
      process.status = absl::InternalError(absl::StrCat(
          "a search process died: ", WIFSIGNALED(how) ? strsignal(WTERMSIG(how)) : "it exited"));
    }
    return;
  }
  process.unread.append(buffer.data(), count);
  v1::SearcherMessage message;
  absl::StatusOr<bool> taken;
  while ((taken = TakeFrame(process.unread, message)).value_or(false)) {
    process.status = absl::Status(static_cast<absl::StatusCode>(message.code()), message.error());
    if (message.has_result()) process.latest = message.result();
    if (message.has_kept()) process.kept = message.kept();
  }
  process.status.Update(taken.status());
}

class Pool {
 public:
  Pool(const Plan& plan, Reporter& reporter) : plan_(plan), reporter_(reporter) {}

  absl::Status Run(const Schedule& schedule, int jobs, SharedCounters& counters,
                   v1::JobResult& result) {
    absl::Status status;
    while (status.ok() && std::ssize(processes_) < jobs) {
      absl::StatusOr<Process> process = Fork(plan_, schedule, counters);
      status = process.status();
      if (process.ok()) processes_.push_back(*std::move(process));
    }
    bool enough = false;
    while (AwaitAny()) {
      const v1::JobResult total = Total(enough);
      Report(total);
      enough |=
          plan_.options.fail_fast() && !total.findings().empty() && total.findings(0).fails_run();
      for (const Process& process : processes_) {
        if (!enough) status.Update(process.status);
      }
      if (enough || !status.ok() || StopRequested()) StopAll();
    }
    AddResult(Total(enough), result);
    return status;
  }

  // Also what no process got to of the starting corpus.
  v1::KeptScenarios Kept(int first_not_run) const {
    std::vector<v1::KeptScenarios> lists = {plan_.starting_corpus};
    lists[0].mutable_scenarios()->DeleteSubrange(
        0, std::min(first_not_run, lists[0].scenarios_size()));
    for (const Process& process : processes_) lists.push_back(process.kept);
    return JoinKept(lists, plan_.target.space);
  }

 private:
  // False once every process has ended.
  bool AwaitAny() {
    std::vector<pollfd> pipes;
    pipes.reserve(processes_.size());
    for (const Process& process : processes_)
      pipes.push_back({.fd = process.pipe, .events = POLLIN});
    if (std::ranges::all_of(pipes, [](const pollfd& pipe) { return pipe.fd < 0; })) return false;
    poll(pipes.data(), pipes.size(), 100);
    for (size_t i = 0; i < pipes.size(); ++i) {
      if (pipes[i].revents != 0) Receive(processes_[i]);
    }
    return true;
  }

  void StopAll() {
    if (std::exchange(stopping_, true)) return;
    for (const Process& process : processes_) {
      if (process.pipe >= 0) kill(process.pid, SIGTERM);
    }
  }

  // Once there is `enough`, what the other processes had to drop half examined is left out.
  v1::JobResult Total(bool enough) const {
    v1::JobResult total;
    for (const Process& process : processes_) AddResult(process.latest, total);
    auto& findings = *total.mutable_findings();
    for (int i = findings.size() - 1; enough && i >= 0; --i) {
      if (!announced_.contains(Key(findings[i]))) findings.DeleteSubrange(i, 1);
    }
    return total;
  }

  static std::pair<std::string, int> Key(const v1::Finding& finding) {
    return {finding.fingerprint(), finding.origin()};
  }

  void Report(const v1::JobResult& total) {
    for (const v1::Finding& finding : total.findings()) {
      if (announced_.insert(Key(finding)).second) reporter_.Found(finding);
    }
    if (Clock::now() - last_report_ < std::chrono::milliseconds(250)) return;
    last_report_ = Clock::now();
    const v1::Stats& stats = total.stats();
    const v1::Verification& options = plan_.options;
    const std::optional<int64_t> turns = TurnsOf(options);
    v1::Progress progress;
    progress.set_phase("searching");
    progress.set_fraction(std::min(
        1.0, turns ? static_cast<double>(stats.scenarios()) /
                         static_cast<double>(std::max<int64_t>(1, *turns))
                   : std::chrono::duration<double>(Clock::now() - start_) / DurationOf(options)));
    progress.set_scenarios(stats.scenarios());
    progress.set_commits_checked(stats.commits_checked());
    reporter_.Searching(progress);
  }

  const Plan& plan_;
  Reporter& reporter_;
  std::vector<Process> processes_;
  std::set<std::pair<std::string, int>> announced_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point last_report_;
  bool stopping_ = false;
};

}  // namespace

absl::Status SearchInParallel(const Plan& plan, const Schedule& schedule, int jobs,
                              Reporter& reporter, v1::JobResult& result, v1::KeptScenarios* kept) {
  void* shared = mmap(nullptr, sizeof(SharedCounters), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return absl::ResourceExhaustedError("out of memory");
  const absl::Cleanup unmap = [shared] { munmap(shared, sizeof(SharedCounters)); };
  SharedCounters& counters = *new (shared) SharedCounters;
  Pool pool(plan, reporter);
  absl::Status status = pool.Run(schedule, jobs, counters, result);
  if (kept != nullptr) *kept = pool.Kept(counters.next_kept);
  return status;
}

}  // namespace pgresidue
