#pragma once

// Builds of a source that has Meson's files and no configure. They have no flags that differ from
// file to file, and so no counters.

#include <filesystem>
#include <string>
#include <vector>

#include "postgres/build/build.h"
#include "postgres/build/make.h"

namespace pgresidue {

bool NeedsMeson(const Manifest& source);

// For `meson setup`, after a first one that names the compiler. The recipe's own come last.
std::vector<std::string> MesonArguments(const Recipe& recipe,
                                        const std::filesystem::path& compiler);

// FAILED_PRECONDITION if meson or ninja is not on PATH.
absl::Status MesonSetUp(MakeSession& session, const std::filesystem::path& tree,
                        const std::vector<std::string>& arguments);

// Compiles what has changed in the session's `tree`, and fills a cache entry as Build::Finish()
// describes.
absl::Status MesonInstall(MakeSession& session, const std::filesystem::path& tree,
                          const std::filesystem::path& destination);

}  // namespace pgresidue
