#pragma once

// What tests need to get a real server.

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "pgresidue/v1/finding.pb.h"
#include "postgres/cluster/provision.h"

namespace pgresidue {

// Keeps all that it is told.
class RecordingReporter final : public Reporter {
 public:
  void Phase(std::string_view phase, std::optional<double> fraction) override;
  void Searching(const v1::Progress&) override { ++searching_calls; }
  void Notice(std::string_view text) override { notices.emplace_back(text); }
  void Found(const v1::Finding& finding) override { findings.push_back(finding); }
  void Artifact(std::string_view name, std::string_view content) override;

  std::vector<std::string> phases;  // Without immediate repeats.
  std::vector<double> fractions;
  int searching_calls = 0;
  std::vector<std::string> notices;
  std::vector<v1::Finding> findings;
  std::map<std::string, std::string> artifacts;
};

// The cache that all tests share: $PGRESIDUE_CACHE_DIR. These functions abort on failure.
std::filesystem::path TestCache();

// A subject whose target is the toolchain's PostgreSQL, which needs no build.
v1::Subject ToolchainSubject();

// A new private cluster of the subject's target.
std::unique_ptr<Server> StartTestServer(const v1::Subject& subject = ToolchainSubject());

}  // namespace pgresidue
