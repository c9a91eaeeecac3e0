#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"
#include "base/supervisor.h"

namespace pgresidue {

// The toolchain's C compiler, or else the machine's.
absl::StatusOr<std::filesystem::path> FindCompiler();

// Likewise a program that goes with it, such as gcov.
absl::StatusOr<std::filesystem::path> FindCompilerTool(const std::string& name);

// How many compilers to run at once.
int BuildJobs();

// Runs the commands of one build in its folder, with one log and one progress bar.
class MakeSession {
 public:
  struct Options {
    std::string name;  // Such as "PostgreSQL 18.6".
    std::filesystem::path folder;
    Environment environment;
    std::string artifact;  // Gets the log when the session ends.
    absl::StatusCode on_failure = absl::StatusCode::kInvalidArgument;
    int expected_compilations = 1;
    int held_descriptor = -1;
  };

  MakeSession(Options options, Reporter& reporter);
  MakeSession(const MakeSession&) = delete;
  ~MakeSession();

  // A failure shows the compiler's or configure's errors. Each command may take two hours.
  absl::Status Configure(const std::string& script, std::vector<std::string> arguments);
  absl::Status Make(std::vector<std::string> arguments);
  enum class Step { kConfigure, kCompile };
  absl::Status Run(std::vector<std::string> argv, Step step);

  // Whether a command was killed, and so may have left half a file.
  bool was_interrupted() const { return was_interrupted_; }

 private:
  const Options options_;
  Reporter& reporter_;
  std::string log_;
  int compilations_ = 0;
  bool was_interrupted_ = false;
};

}  // namespace pgresidue
