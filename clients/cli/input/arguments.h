#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "clients/cli/input/options.h"

namespace pgresidue::cli {

// One value of an option. Its conversions fail with INVALID_ARGUMENT, naming the origin.
struct Value {
  std::string text;
  std::string origin;            // Such as "--jobs" or "pgresidue.conf:3: jobs".
  std::filesystem::path folder;  // What a path is relative to; empty for the working folder.

  absl::Status Error(std::string_view problem) const;

  // Absolute, with a leading "~/" expanded.
  std::filesystem::path Path() const;
  absl::StatusOr<std::uint64_t> Number(std::uint64_t least, std::uint64_t most) const;
  // From "90", "90s", "1h30m" or "7d".
  absl::StatusOr<double> Seconds() const;
  // From "4096", "512MB" or "8G", in powers of 1024.
  absl::StatusOr<std::int64_t> Bytes() const;
  // From "NAME=VALUE".
  absl::StatusOr<std::pair<std::string, std::string>> Assignment() const;
};

// What a command was given, by flags and by a configuration file.
struct Arguments {
  const Command* command = nullptr;
  std::vector<std::string> operands;
  // A switch's value is "true" or "false".
  std::map<std::string, std::vector<Value>, std::less<>> options;

  // The option's last value, or null.
  const Value* Find(std::string_view option) const;
  const std::vector<Value>& All(std::string_view option) const;
  std::string Text(std::string_view option, std::string_view otherwise = "") const;
  bool IsOn(std::string_view option) const { return Text(option) == "true"; }
  // The option's last value, or this default as if it had been given.
  Value Or(std::string_view option, std::string_view otherwise) const;

  // INVALID_ARGUMENT if more than one of these is given.
  absl::Status AtMostOne(const std::vector<std::string_view>& exclusive) const;
};

}  // namespace pgresidue::cli
