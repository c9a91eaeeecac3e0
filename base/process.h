#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/supervisor.h"

namespace pgresidue {

struct ProcessOptions {
  std::string_view input;
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  // Keeps standard error apart; otherwise it is interleaved with standard output.
  bool separate_errors = false;
  // A program that prints more than this is ended.
  std::size_t max_output = std::size_t{64} << 20;
  // Sees standard output as it comes.
  std::function<void(std::string_view)> on_output;
  // Called whenever the program has printed nothing for `silence`.
  std::function<void()> on_silence;
  std::chrono::milliseconds silence = std::chrono::minutes(1);
};

struct ProcessResult {
  int exit_code = 0;  // 128 plus the signal, if one ended it; never 0 if we ended it.
  bool timed_out = false;
  bool output_overflowed = false;
  std::string output;
  std::string errors;  // Empty without `separate_errors`.
};

// Runs a program to its end, and leaves none of its descendants behind. A program that fails is a
// result; the errors are UNAVAILABLE if it cannot be executed and CANCELLED after a stop request.
absl::StatusOr<ProcessResult> RunProcess(const Program& program,
                                         const ProcessOptions& options = {});

}  // namespace pgresidue
