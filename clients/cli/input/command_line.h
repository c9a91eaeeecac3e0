#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clients/cli/input/arguments.h"

namespace pgresidue::cli {

// Parses the words after the program's name. Returns nothing if it has answered --help or
// --version. INVALID_ARGUMENT for a wrong call, without repeating what could be a password.
absl::StatusOr<std::optional<Arguments>> ParseCommandLine(const std::vector<std::string>& words,
                                                          const std::string& version);

}  // namespace pgresidue::cli
