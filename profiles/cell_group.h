#pragma once

#include <filesystem>
#include <vector>

#include "pgresidue/v1/bench.pb.h"

namespace pgresidue {

// Cells of one section that are measured in the same rounds, so that any two can be compared.
// Those with the same number of tables are adjacent, and share a baseline session.
struct CellGroup {
  std::filesystem::path data_dir;  // Empty means the default.
  std::vector<v1::BenchmarkCell> cells;
};

}  // namespace pgresidue
