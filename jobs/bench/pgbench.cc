#include "jobs/bench/pgbench.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/client/psql.h"

namespace pgresidue::bench {
namespace {

namespace fs = std::filesystem;

// Passes through the script that do nothing but lengthen the log, by about 8 kB.
constexpr int kPadding = 256;

// An order above 0 is a number of transactions, and 0 asks for padding. Any other is
// -(1 + step + steps * argument). The shell writes a line break to say that it waits.
std::string ScriptText(const Script& script) {
  std::string text = absl::StrCat(
      "\\if :pgresidue_order > 0\n\\set pgresidue_order :pgresidue_order - 1\n", script.transaction,
      ";\n\\elif :pgresidue_order_padding > 0\n"
      "\\set pgresidue_order_padding :pgresidue_order_padding - 1\n\\else\n"
      "\\setshell pgresidue_order echo >&0; read -r order; echo $order\n"
      "\\set argument (-1 - :pgresidue_order) / ",
      std::max<size_t>(1, script.steps.size()),
      "\n\\if :pgresidue_order > 0\n\\elif :pgresidue_order = 0\n\\set pgresidue_order_padding ",
      kPadding, "\n");
  for (std::size_t step = 0; step < script.steps.size(); ++step) {
    absl::StrAppend(&text, "\\elif (-1 - :pgresidue_order) % ", script.steps.size(), " = ", step,
                    "\n", script.steps[step], ";\n");
  }
  return text + "\\endif\n\\endif\n";
}

// Each line is: client, transaction, latency in microseconds, script, and the time of its end in
// seconds and microseconds.
absl::StatusOr<Slice> ParseLog(const std::string& log, int expected) {
  std::istringstream lines(log);
  Slice slice;
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t busy = 0;
  for (std::array<std::int64_t, 6> field = {};
       lines >> field[0] >> field[1] >> field[2] >> field[3] >> field[4] >> field[5];) {
    end = field[4] * 1'000'000 + field[5];
    if (slice.transactions++ == 0) start = end - field[2];
    busy += field[2];
    ++slice.latencies[field[2]];
  }
  if (slice.transactions != expected) {
    return absl::DataLossError(absl::StrCat("pgbench logged ", slice.transactions, " of ", expected,
                                            " transactions; the temporary folder may be full"));
  }
  // Before version 14, the end times come from a clock that can be set back.
  slice.seconds = static_cast<double>(std::max<std::int64_t>({end - start, busy, 1})) / 1e6;
  return slice;
}

// The cause of an exit, without the server's earlier notices and the places in our script.
std::string Cause(std::string_view errors) {
  errors = errors.substr(0, errors.rfind("pgbench: error: Run was aborted"));
  if (const std::size_t error = errors.rfind("ERROR: "); error != std::string_view::npos) {
    errors.remove_prefix(error);
    errors = errors.substr(0, std::min(errors.find("\nLINE "), errors.find("\nCONTEXT: ")));
  }
  return ValidUtf8(LastLines(errors, 6));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pgbench>> Pgbench::Start(const fs::path& program,
                                                        const ConnectionParameters& parameters,
                                                        const Script& script) {
  ASSIGN_OR_RETURN(GuardedFolder folder, CreateRuntimeFolder(FolderUse::kData));
  RETURN_IF_ERROR(WriteFile(folder.path() / "script", ScriptText(script)));
  Program pgbench = {{program, "--no-vacuum", "--file=script", "--define=pgresidue_order=0",
                      "--define=pgresidue_order_padding=0", "--define=key=1",
                      "--transactions=2147483647", "--log", "--log-prefix=log"},
                     CleanEnvironment(),
                     folder.path()};
  RETURN_IF_ERROR(HandOver(parameters, pgbench));

  std::unique_ptr<Pgbench> session(
      new Pgbench(std::move(folder), std::max<int>(1, std::ssize(script.steps))));
  std::array orders = {-1, -1};
  std::array errors = {-1, -1};
  const bool opened = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, orders.data()) == 0 &&
                      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, errors.data()) == 0;
  session->orders_ = orders[0];
  session->errors_ = errors[0];
  // The totals that pgbench prints are of no use.
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  const absl::Cleanup closer = [&] {
    close(nowhere);
    close(orders[1]);
    close(errors[1]);
  };
  if (!opened || nowhere < 0) return absl::ErrnoToStatus(errno, "cannot open a socket for pgbench");
  ASSIGN_OR_RETURN(session->process_, Supervised::Start(pgbench, orders[1], nowhere, errors[1]));
  RETURN_IF_ERROR(session->AwaitReady());
  // The log's name ends in a process id.
  for (const fs::path& file : ListFolder(session->folder_.path())) {
    if (file.stem() == "log") session->log_ = open(file.c_str(), O_RDWR | O_CLOEXEC);
  }
  if (session->log_ < 0) return absl::UnavailableError("pgbench wrote no log");
  return session;
}

Pgbench::~Pgbench() {
  process_.reset();
  for (const int descriptor : {orders_, errors_, log_}) close(descriptor);
}

absl::Status Pgbench::Step(int step, int argument) {
  return Order(-(1 + step + std::int64_t{steps_} * argument));
}

absl::StatusOr<Slice> Pgbench::Time(int transactions) {
  RETURN_IF_ERROR(Order(transactions));
  const std::int64_t untimed = std::exchange(untimed_lines_, 0);
  // From version 16, pgbench flushes its log before it starts a shell. An older one writes it when
  // its buffer is full.
  constexpr int kMostPaddings = 200;
  for (int paddings = 0;
       std::ranges::count(unread_log_, '\n') < untimed + transactions && paddings < kMostPaddings;
       ++paddings) {
    RETURN_IF_ERROR(Order(0));
    untimed_lines_ += kPadding;
  }
  TakeLines(untimed);
  return ParseLog(TakeLines(transactions), transactions);
}

absl::Status Pgbench::Order(std::int64_t order) {
  const std::string line = absl::StrCat(order, "\n");
  // If this fails then pgbench has exited, which the wait reports.
  send(orders_, line.data(), line.size(), MSG_NOSIGNAL);
  RETURN_IF_ERROR(AwaitReady());
  ++untimed_lines_;  // The pass that took the order.
  return ReadLog();
}

absl::Status Pgbench::AwaitReady() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(10);
  while (!StopRequested()) {
    std::array<pollfd, 2> sockets = {{{orders_, POLLIN}, {errors_, POLLIN}}};
    poll(sockets.data(), sockets.size(), 50);
    if (char ready = 0; recv(orders_, &ready, 1, MSG_DONTWAIT) == 1) return absl::OkStatus();
    const bool exited = process_->Wait(std::chrono::milliseconds(0)).has_value();
    ReadErrors();
    if (exited) return absl::UnavailableError(Cause(last_errors_));
    if (std::chrono::steady_clock::now() > deadline) {
      return absl::DeadlineExceededError("the server gave pgbench no answer in 10 minutes");
    }
  }
  return absl::CancelledError("stopped");
}

void Pgbench::ReadErrors() {
  constexpr std::size_t kKept = 8192;
  std::array<char, kKept> buffer = {};
  for (ssize_t size = 0; (size = recv(errors_, buffer.data(), kKept, MSG_DONTWAIT)) > 0;) {
    if (last_errors_.size() > kKept) last_errors_.erase(0, last_errors_.size() - kKept);
    last_errors_.append(buffer.data(), size);
  }
}

absl::Status Pgbench::ReadLog() {
  std::array<char, 16384> buffer = {};
  for (ssize_t size = 0; (size = read(log_, buffer.data(), buffer.size())) != 0;) {
    if (size < 0) return absl::ErrnoToStatus(errno, "cannot read pgbench's log");
    unread_log_.append(buffer.data(), size);
  }
  fallocate(log_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, lseek(log_, 0, SEEK_CUR));
  return absl::OkStatus();
}

std::string Pgbench::TakeLines(std::int64_t count) {
  std::size_t size = 0;
  for (std::size_t end = 0; count > 0 && (end = unread_log_.find('\n', size)) != std::string::npos;
       --count) {
    size = end + 1;
  }
  std::string lines = unread_log_.substr(0, size);
  unread_log_.erase(0, size);
  return lines;
}

}  // namespace pgresidue::bench
