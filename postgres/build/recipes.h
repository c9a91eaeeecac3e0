#pragma once

#include <filesystem>
#include <optional>

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/target.pb.h"
#include "postgres/build/build.h"

namespace pgresidue {

// What to build for a subject. A side that is absent, installed or running has no recipe.
struct Recipes {
  std::optional<Recipe> target;
  std::optional<Recipe> baseline;
  // The major version, for a side whose source was given as one; otherwise 0.
  int target_release = 0;
  int baseline_release = 0;
};

// Reads the patches and gets the sources of a valid subject.
absl::StatusOr<Recipes> ChooseRecipes(const v1::Subject& subject, bool assertions,
                                      const std::filesystem::path& cache, Reporter& reporter);

}  // namespace pgresidue
