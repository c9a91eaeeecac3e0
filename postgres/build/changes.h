#pragma once

#include <set>

#include "postgres/build/recipes.h"

namespace pgresidue {

// A file of C, or of a grammar, as the target has it.
struct ChangedFile {
  std::string path;
  std::string text;
  // Those that the baseline's source does not have, from 1.
  std::set<int> lines;

  // Whether it is compiled by itself into the server or one of its modules.
  bool IsServerUnit() const;
};

// What the target's source adds to the baseline's or, if any are named, the whole of those files.
// INVALID_ARGUMENT if a side that this needs is not built from source.
absl::StatusOr<std::vector<ChangedFile>> ChangesOf(const v1::Subject& subject,
                                                   const std::vector<std::string>& whole_files,
                                                   const std::filesystem::path& cache,
                                                   Reporter& reporter);

}  // namespace pgresidue
