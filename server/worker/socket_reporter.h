#pragma once

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/host.pb.h"

namespace pgresidue {

// Tells whoever started this worker what its job says. If that one has gone, it requests a stop.
class SocketReporter final : public Reporter {
 public:
  explicit SocketReporter(int socket) : socket_(socket) {}

  void Phase(std::string_view phase, std::optional<double> fraction) override;
  void Searching(const v1::Progress& progress) override;
  void Notice(std::string_view text) override;
  void Found(const v1::Finding& finding) override;
  void Artifact(std::string_view name, std::string_view content) override;
  void InnerJob(const v1::RunSpec& spec, std::string_view label, std::string_view value,
                const v1::JobResult& result) override;

  // Sends the last message.
  void End(absl::StatusOr<v1::JobResult> result) const;

  void Send(v1::WorkerMessage& message) const;

 private:
  int socket_;
};

}  // namespace pgresidue
