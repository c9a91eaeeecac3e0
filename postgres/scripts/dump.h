#pragma once

// What pg_dump and pg_dumpall write, as a script for a new cluster.

#include <string>
#include <string_view>

#include "base/status.h"

namespace pgresidue {

// Whether it is a dump in any format, perhaps compressed. The directory format comes as an archive.
bool IsDump(std::string_view bytes);

// A script, or a dump after AdaptDump(), as plain text with LF. INVALID_ARGUMENT if it cannot be
// read, or holds over 256 MB.
absl::StatusOr<std::string> SetUpScript(std::string_view bytes);

}  // namespace pgresidue
