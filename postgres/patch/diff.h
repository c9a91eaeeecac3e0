#pragma once

// Reading unified, git and context diffs. Everything here is pure.

#include <string>
#include <string_view>

#include "pgresidue/v1/target.pb.h"

namespace pgresidue {

// Whether a line and the next name the two versions of a file.
bool IsFileHeader(std::string_view line, std::string_view next);

// The text from its first diff on, so that patch never takes a commit message for one. Empty if it
// has none.
std::string DiffIn(std::string_view text);

// Adds a diff to the patch's diffstat.
void CountChanges(std::string_view diff, v1::AppliedPatch& patch);

}  // namespace pgresidue
