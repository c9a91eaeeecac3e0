#pragma once

// A library that our servers preload. When a process crashes, it writes the stack to the log. When
// one ends without exit(), it saves gcov's counts.

#include <filesystem>

#include "base/status.h"

namespace pgresidue {

inline constexpr char kCrashHandlerLibrary[] = "pgresidue_crash_handler.so";

// Starts each line of such a stack. An offset and a file follow, parted by a space.
inline constexpr char kFrameMark[] = "stack frame: ";

// Compiles it into this folder.
absl::Status BuildCrashHandler(const std::filesystem::path& folder);

}  // namespace pgresidue
