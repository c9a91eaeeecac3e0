#pragma once

#include <filesystem>

#include "clients/cli/input/arguments.h"

namespace pgresidue::cli {

// Adds a configuration file's options to `arguments`, whose own win. See docs/your-fork.md.
// Options of other commands are left out, so that one file serves them all. INVALID_ARGUMENT names
// the file and line.
absl::Status AddConfigFile(const std::filesystem::path& file, Arguments& arguments);

}  // namespace pgresidue::cli
