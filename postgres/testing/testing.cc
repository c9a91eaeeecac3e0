#include "postgres/testing/testing.h"

#include <cstdlib>

#include "absl/log/check.h"

namespace pgresidue {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  CHECK(value != nullptr) << name << " is not set: use bazel/run, or source bazel/toolchain.sh";
  return value;
}

}  // namespace

void RecordingReporter::Phase(std::string_view phase, std::optional<double> fraction) {
  if (phases.empty() || phases.back() != phase) phases.emplace_back(phase);
  if (fraction) fractions.push_back(*fraction);
}

void RecordingReporter::Artifact(std::string_view name, std::string_view content) {
  artifacts[std::string(name)] = content;
}

std::filesystem::path TestCache() { return Variable("PGRESIDUE_CACHE_DIR"); }

v1::Subject ToolchainSubject() {
  v1::Subject subject;
  subject.mutable_target()->set_install(Variable("PGRESIDUE_TOOLCHAIN"));
  return subject;
}

std::unique_ptr<Server> StartTestServer(const v1::Subject& subject) {
  RecordingReporter reporter;
  const absl::StatusOr<Sides> sides = Provision(subject, true, TestCache(), reporter);
  CHECK_OK(sides.status());
  absl::StatusOr<std::unique_ptr<Server>> server = sides->target->Start();
  CHECK_OK(server.status());
  return *std::move(server);
}

}  // namespace pgresidue
