#pragma once

// The scenarios that one search hands to the next.

#include <string_view>

#include "base/status.h"
#include "verifier/generate/space.h"

namespace pgresidue {

inline constexpr int kMostKept = 200;

// Differs between two servers if a scenario made for one might have other right results on the
// other.
std::string DigestOfAbilities(const SearchSpace& space);

// Those of a file's scenarios that this search can run: none if they were kept for a server with
// other abilities. INVALID_ARGUMENT if it is no such file.
absl::StatusOr<v1::KeptScenarios> ParseKept(std::string_view bytes, const SearchSpace& space);

// The first of each list, then the second of each and so on, up to kMostKept scenarios and 4 MB.
v1::KeptScenarios JoinKept(const std::vector<v1::KeptScenarios>& lists, const SearchSpace& space);

}  // namespace pgresidue
