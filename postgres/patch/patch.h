#pragma once

// Patches as people save them. Whatever is wrong with one is INVALID_ARGUMENT, and names it.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"
#include "pgresidue/v1/target.pb.h"

namespace pgresidue {

struct PatchFile {
  std::string name;
  std::string sha256;              // Of the file or attachment as it was given.
  std::vector<std::string> diffs;  // Plain, in order, one for each mail; never empty.
  bool has_last_line_end = true;   // Whether the last of them came with one.
};

// All that a user gave: each file and attachment is in one list or the other.
struct PatchSet {
  std::vector<PatchFile> patches;
  std::vector<v1::PassedOver> passed_over;
};

// Adds a unified, git or context diff, a mail, an mbox, or a tar or zip file of those; any may be
// compressed. A mail's attachments go in the order of their names, and in place of its body.
absl::Status AddPatches(std::string_view name, std::string_view bytes, PatchSet& set);

// The patches of a folder, in the order of its "series" file or else of their names; those of a
// series file; or any other file itself.
absl::StatusOr<std::vector<std::filesystem::path>> PatchFiles(
    const std::filesystem::path& path, std::vector<v1::PassedOver>& passed_over);

// Adds those files.
absl::Status AddPatchesAt(const std::filesystem::path& path, PatchSet& set);

// Patches a tree in place, and never writes outside it. Returns whether that took fuzz. An error
// shows the hunks that failed or says that the patch is cut off, and leaves the tree partly
// patched.
absl::StatusOr<bool> ApplyPatch(const PatchFile& patch, const std::filesystem::path& tree,
                                Reporter& reporter);

}  // namespace pgresidue
