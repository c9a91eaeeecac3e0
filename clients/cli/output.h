#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace google::protobuf {
class Message;
}

namespace pgresidue::cli {

// A file that a report goes to: a regular one, which is replaced whole, a device or pipe, or
// standard output.
class ReportFile {
 public:
  static ReportFile StandardOutput() { return ReportFile({}); }
  // INVALID_ARGUMENT if it could not be written now. Changes nothing.
  static absl::StatusOr<ReportFile> At(const std::filesystem::path& path);

  bool is_standard_output() const { return path_.empty(); }
  absl::Status Write(std::string_view content) const;

 private:
  explicit ReportFile(std::filesystem::path path) : path_(std::move(path)) {}
  std::filesystem::path path_;
};

// Where a command's result goes: text to standard output, and JSON where --json says.
class Output {
 public:
  explicit Output(std::optional<ReportFile> json) : json_(std::move(json)) {}

  // If the JSON takes standard output, the text goes to standard error. Each is written even if
  // the other cannot be.
  absl::Status Report(std::string_view text, const google::protobuf::Message& message) const;

  // Whether whoever reads standard error sees the text too.
  bool TextReachesStandardError() const;

 private:
  std::optional<ReportFile> json_;
};

// Writes a line to standard error, after "pgresidue: ".
void Say(std::string_view line);

// The text with its control characters, other than line feeds and tabs, made visible. What a
// server or a compiler wrote must not drive the user's terminal.
std::string Printable(std::string_view text);

}  // namespace pgresidue::cli
