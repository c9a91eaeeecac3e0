#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "base/status.h"
#include "postgres/cluster/cluster.h"

namespace pgresidue {

struct SuiteResult {
  std::vector<std::string> tests;
  std::vector<std::string> failed;
  std::string differences;
};

// Runs a copy of a compiled src/test/regress as the plan's account, in a cluster with PostgreSQL's
// own defaults, the plan's settings, and neither its set-up SQL nor its access method. The tests
// are chosen and timed as RegressOptions says. `on_progress` gets fractions from 0 to 1.
absl::StatusOr<SuiteResult> RunSuite(const std::filesystem::path& suite, ClusterPlan plan,
                                     const std::vector<std::string>& tests,
                                     bool add_on_commit_tests, std::chrono::seconds patience,
                                     const std::function<void(double)>& on_progress);

}  // namespace pgresidue
