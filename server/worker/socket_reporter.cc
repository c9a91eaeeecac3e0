#include "server/worker/socket_reporter.h"

#include "base/files.h"
#include "base/frames.h"
#include "base/stop.h"

namespace pgresidue {
namespace {

constexpr std::size_t kMaxArtifactBytes = 8 << 20;

}  // namespace

void SocketReporter::Phase(std::string_view phase, std::optional<double> fraction) {
  v1::Progress progress;
  progress.set_phase(phase);
  if (fraction) progress.set_fraction(*fraction);
  Searching(progress);
}

void SocketReporter::Searching(const v1::Progress& progress) {
  v1::WorkerMessage message;
  *message.mutable_progress() = progress;
  Send(message);
}

void SocketReporter::Notice(std::string_view text) {
  v1::WorkerMessage message;
  message.set_notice(text);
  Send(message);
}

void SocketReporter::Found(const v1::Finding& finding) {
  v1::WorkerMessage message;
  *message.mutable_finding() = finding;
  Send(message);
}

void SocketReporter::Artifact(std::string_view name, std::string_view content) {
  v1::WorkerMessage message;
  message.mutable_artifact()->set_name(name);
  if (content.size() > kMaxArtifactBytes) content.remove_prefix(content.size() - kMaxArtifactBytes);
  message.mutable_artifact()->set_content(content);
  Send(message);
}

void SocketReporter::InnerJob(const v1::RunSpec& spec, std::string_view label,
                              std::string_view value, const v1::JobResult& result) {
  v1::WorkerMessage message;
  *message.mutable_inner()->mutable_spec() = spec;
  (*message.mutable_inner()->mutable_labels())[label] = value;
  *message.mutable_inner()->mutable_result() = result;
  Send(message);
}

void SocketReporter::Send(v1::WorkerMessage& message) const {
  RepairText(message);
  if (!WriteAll(socket_, Frame(message)).ok()) RequestStop();
}

void SocketReporter::End(absl::StatusOr<v1::JobResult> result) const {
  v1::WorkerMessage last;
  if (result.ok()) {
    *last.mutable_result() = *std::move(result);
  } else if (absl::IsInvalidArgument(result.status())) {
    last.set_refusal(result.status().message());
  } else {
    last.set_failure(result.status().message());
  }
  Send(last);
}

}  // namespace pgresidue
