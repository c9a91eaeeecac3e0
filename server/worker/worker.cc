#include "server/worker/worker.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/files.h"
#include "base/frames.h"
#include "base/stop.h"
#include "jobs/job.h"
#include "pgresidue/v1/host.pb.h"
#include "server/worker/isolation.h"

namespace pgresidue {
namespace {

constexpr std::size_t kMaxArtifactBytes = 8 << 20;

class SocketReporter final : public Reporter {
 public:
  explicit SocketReporter(int socket) : socket_(socket) {}

  void Phase(std::string_view phase, std::optional<double> fraction) override {
    v1::Progress progress;
    progress.set_phase(phase);
    if (fraction) progress.set_fraction(*fraction);
    Searching(progress);
  }

  void Searching(const v1::Progress& progress) override {
    v1::WorkerMessage message;
    *message.mutable_progress() = progress;
    Send(message);
  }

  void Notice(std::string_view text) override {
    v1::WorkerMessage message;
    message.set_notice(text);
    Send(message);
  }

  void Found(const v1::Finding& finding) override {
    v1::WorkerMessage message;
    *message.mutable_finding() = finding;
    Send(message);
  }

  void Artifact(std::string_view name, std::string_view content) override {
    v1::WorkerMessage message;
    message.mutable_artifact()->set_name(name);
    if (content.size() > kMaxArtifactBytes)
      content.remove_prefix(content.size() - kMaxArtifactBytes);
    message.mutable_artifact()->set_content(content);
    Send(message);
  }

  void InnerJob(const v1::RunSpec& spec, std::string_view label, std::string_view value,
                const v1::JobResult& result) override {
    v1::WorkerMessage message;
    *message.mutable_inner()->mutable_spec() = spec;
    (*message.mutable_inner()->mutable_labels())[label] = value;
    *message.mutable_inner()->mutable_result() = result;
    Send(message);
  }

  void Send(v1::WorkerMessage& message) const {
    RepairText(message);
    if (!WriteAll(socket_, Frame(message)).ok()) RequestStop();
  }

 private:
  int socket_;
};

}  // namespace

int WorkerMain() {
  StopOnSignals();
  const pid_t service = getppid();
  // The socket moves out of the way, so that no program that the job starts inherits it.
  const int socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
  if (socket < 0 || std::freopen("/dev/null", "r", stdin) == nullptr) return 3;
  v1::WorkerRequest request;
  if (!request.ParseFromFileDescriptor(socket) || request.cache_dir().empty()) return 3;

  const bool hidden = HidePaths({request.hidden_paths().begin(), request.hidden_paths().end()},
                                request.cache_dir());
  // A change of credentials clears the death signal, so this comes second.
  prctl(PR_SET_NAME, "pgresidue");
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != service) return 3;

  SocketReporter reporter(socket);
  reporter.Phase("starting", std::nullopt);
  if (!hidden && request.must_hide()) {
    reporter.Notice(
        "This host allows neither a mount namespace nor Landlock, so builds and servers are not "
        "kept from the service's store and keys.");
  }
  absl::StatusOr<v1::JobResult> result = RunJob(request.spec(), request.cache_dir(), reporter);
  v1::WorkerMessage last;
  if (result.ok()) {
    *last.mutable_result() = *std::move(result);
  } else if (absl::IsInvalidArgument(result.status())) {
    last.set_refusal(result.status().message());
  } else {
    last.set_failure(result.status().message());
  }
  reporter.Send(last);
  return 0;
}

}  // namespace pgresidue
