#pragma once

// What pg_dump writes, as a script for a new cluster.

#include <string>
#include <string_view>

#include "base/status.h"

namespace pgresidue {

// Whether it is pg_dump's plain or custom format, perhaps compressed.
bool IsDump(std::string_view bytes);

// A script or a dump, as plain text with LF. A dump first creates the roles that it names, and
// leaves out what only the newest releases understand. INVALID_ARGUMENT if it cannot be read, or
// holds over 256 MB.
absl::StatusOr<std::string> SetUpScript(std::string_view bytes);

}  // namespace pgresidue
