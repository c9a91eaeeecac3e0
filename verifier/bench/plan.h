#pragma once

// Which cells a benchmark has, and what their figures mean. Everything here is pure.

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pgresidue/v1/job.pb.h"
#include "verifier/bench/statistics.h"

namespace pgresidue::bench {

// Cells of one section that are measured in the same rounds, so that any two can be compared.
// Those with the same number of tables are adjacent, and share a baseline session.
struct Group {
  std::filesystem::path data_dir;  // Empty means the default.
  std::vector<v1::BenchmarkCell> cells;
};

// The cells of a valid benchmark, without figures. A group has at most `most_sessions`, unless one
// number of tables alone needs more.
std::vector<Group> PlanBenchmark(const v1::Benchmark& benchmark, int most_sessions);

// "1 table", "2 tables".
std::string Count(int number, std::string_view noun);

v1::BenchmarkCell::Outcome Judge(const Ratio& ratio);

// The preset "published", as one group for each section. Its cells have no names yet.
std::vector<Group> PublishedPreset(const v1::Benchmark& benchmark);

// Adds the credit for the published figures, and what the preset's cells show.
void ConcludePreset(v1::BenchmarkResult& result);

}  // namespace pgresidue::bench
