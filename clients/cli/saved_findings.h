#pragma once

// The JSON files that hold findings. A file that is wrong is INVALID_ARGUMENT, with its name.

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

inline constexpr int kKnownFormatVersion = 1;

// Reads a known-findings file; or takes all findings of a run's or a finding's JSON as known.
absl::StatusOr<v1::KnownFindings> ReadKnownFindings(const std::filesystem::path& file);

// Adds to a known-findings file, or creates it. A finding that is there already gets the new
// reason, if there is one. Returns the file's new content.
absl::StatusOr<v1::KnownFindings> AcceptFindings(const std::filesystem::path& file,
                                                 const std::vector<v1::Finding>& findings,
                                                 std::string_view reason);

// Whether a file given to `replay` is JSON rather than a psql script.
bool LooksLikeJson(std::string_view text);

// The findings in the JSON of a run, a finding, or `findings list` or `show`.
absl::StatusOr<std::vector<v1::Finding>> ParseFindings(const std::filesystem::path& file,
                                                       std::string_view json);

// The run in such JSON, if it is a run's.
std::optional<v1::Run> ParseRun(std::string_view json);

}  // namespace pgresidue::cli
