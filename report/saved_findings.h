#pragma once

// The JSON files that hold findings. A file that is wrong is INVALID_ARGUMENT, with its name.

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

inline constexpr int kKnownFormatVersion = 1;

// Reads a known-findings file; or takes all findings of a run's or a finding's JSON as known.
absl::StatusOr<v1::KnownFindings> ParseKnownFindings(const std::filesystem::path& file,
                                                     std::string_view json);

// A known-findings file, or an empty text, with these added. A finding that is there already gets
// the new reason, if there is one.
absl::StatusOr<v1::KnownFindings> WithAccepted(const std::filesystem::path& file,
                                               std::string_view json,
                                               const std::vector<v1::Finding>& findings,
                                               std::string_view reason);

// Reads a file for --expect.
absl::StatusOr<v1::IntendedChanges> ParseIntended(const std::filesystem::path& file,
                                                  std::string_view json);

// Such a file, or an empty text, with the changes of these findings and their other forms added.
absl::StatusOr<v1::IntendedChanges> WithIntended(const std::filesystem::path& file,
                                                 std::string_view json,
                                                 const std::vector<v1::Finding>& findings,
                                                 std::string_view reason);

// Whether a file given to `replay` is JSON rather than a psql script.
bool LooksLikeJson(std::string_view text);

// The findings in the JSON of a run, a finding, or `findings list` or `show`.
absl::StatusOr<std::vector<v1::Finding>> ParseFindings(const std::filesystem::path& file,
                                                       std::string_view json);

// A run's JSON, of this release or an earlier one. The error is protobuf's.
absl::Status ParseRunStrictly(std::string_view json, v1::Run& run);

// The run in such JSON, if it is a run's.
std::optional<v1::Run> ParseRun(std::string_view json);

// Drops the findings that never had a fingerprint that starts with `prefix`.
void KeepFindings(std::string_view prefix, v1::Run& run);

}  // namespace pgresidue::report
