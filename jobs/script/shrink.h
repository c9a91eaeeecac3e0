#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "jobs/script/player.h"

namespace pgresidue {

struct ShrunkScript {
  std::string text;
  int statements = 0;
};

// The scripts as one, less the statements without which `shows` still holds. It stops at the
// deadline with what it has. Nothing if no statement could go, or if the scripts include files.
absl::StatusOr<std::optional<ShrunkScript>> ShrinkScripts(
    const Scripts& scripts, const std::function<absl::StatusOr<bool>(const Scripts&)>& shows,
    std::chrono::steady_clock::time_point deadline);

}  // namespace pgresidue
