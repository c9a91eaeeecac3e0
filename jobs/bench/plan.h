#pragma once

// Which cells a benchmark has, and what their figures mean. Everything here is pure.

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "jobs/bench/statistics.h"
#include "pgresidue/v1/job.pb.h"
#include "profiles/cell_group.h"
#include "profiles/profile.h"

namespace pgresidue::bench {

// The cells of a valid benchmark, without figures. A group has at most `most_sessions`, unless one
// number of tables alone needs more.
std::vector<CellGroup> PlanBenchmark(const v1::Benchmark& benchmark, int most_sessions);

// "1 table", "2 tables".
std::string Count(int number, std::string_view noun);

v1::BenchmarkCell::Outcome Judge(const Ratio& ratio);

// Null if the benchmark names none, or an unknown one.
const Profile::Preset* PresetOf(const v1::Benchmark& benchmark);

}  // namespace pgresidue::bench
