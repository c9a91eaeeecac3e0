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

// Whether it only compares expected output with results, as a failed test's regression.diffs does.
bool IsTestOutput(std::string_view diff);

// What the last line of a diff is part of.
enum class Ending { kHeader, kAddedLine, kOther };
// `has_line_end` says whether that line had one before DiffIn().
Ending EndingOf(std::string_view diff, bool has_line_end);

// The last file of a git diff, and the start of its object name once patched. Both may be empty.
struct LastFile {
  std::string path;
  std::string object;
};
LastFile LastFileOf(std::string_view diff);

// Adds a diff to the patch's diffstat.
void CountChanges(std::string_view diff, v1::AppliedPatch& patch);

}  // namespace pgresidue
