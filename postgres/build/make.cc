#include "postgres/build/make.h"

#include <sched.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

constexpr int kLinesOfConfigure = 320;

// The first errors with the lines that explain them, or else the end of the output.
std::string Errors(std::string_view output) {
  std::string errors;
  int lines_to_show = 0;
  for (const std::string_view line : absl::StrSplit(output, '\n')) {
    for (const char* sign : {"error: ", "ERROR: ", "undefined reference", "multiple definition"}) {
      if (absl::StrContains(line, sign)) lines_to_show = 4;
    }
    if (line.starts_with("make") || absl::StrContains(line, " -o ")) lines_to_show = 0;
    if (lines_to_show-- > 0 && errors.size() < 3000)
      absl::StrAppend(&errors, line.substr(0, 400), "\n");
  }
  return LastLines(errors.empty() ? output : errors, errors.empty() ? 15 : 100);
}

}  // namespace

int BuildJobs() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::min(CPU_COUNT(&cores), 32) : 2;
}

absl::StatusOr<std::filesystem::path> FindCompiler() {
  absl::StatusOr<std::filesystem::path> compiler = FindTool("x86_64-conda-linux-gnu-gcc");
  if (!compiler.ok()) compiler = FindTool("cc");
  return compiler.ok() ? compiler : FindTool("gcc");
}

absl::StatusOr<std::filesystem::path> FindCompilerTool(const std::string& name) {
  const absl::StatusOr<std::filesystem::path> tool = FindTool("x86_64-conda-linux-gnu-" + name);
  return tool.ok() ? tool : FindTool(name);
}

MakeSession::MakeSession(Options options, Reporter& reporter)
    : options_(std::move(options)), reporter_(reporter) {}

MakeSession::~MakeSession() {
  if (!log_.empty()) reporter_.Artifact(options_.artifact, log_);
}

absl::Status MakeSession::Configure(const std::string& script, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"/bin/sh", script});
  return Run(std::move(arguments), Step::kConfigure);
}

absl::Status MakeSession::Make(std::vector<std::string> arguments) {
  ASSIGN_OR_RETURN(const std::filesystem::path make, FindTool("make"));
  // Makefiles do not quote $(MAKE), and our path may have a space.
  arguments.insert(arguments.begin(), {make, "MAKE=make", absl::StrCat("--jobs=", BuildJobs()),
                                       "--output-sync=target", "--no-print-directory"});
  return Run(std::move(arguments), Step::kCompile);
}

absl::Status MakeSession::Run(std::vector<std::string> argv, Step step) {
  const bool compiles = step == Step::kCompile;
  const std::string phase = (compiles ? "building " : "configuring ") + options_.name;
  absl::StrAppend(&log_, "$ ", absl::StrJoin(argv, " "), "\n");
  const Program program = {.argv = std::move(argv),
                           .environment = options_.environment,
                           .folder = options_.folder,
                           .held_descriptor = options_.held_descriptor};
  int lines = 0;
  auto next_report = std::chrono::steady_clock::now();
  const auto on_output = [&](std::string_view text) {
    log_ += text;
    lines += static_cast<int>(std::ranges::count(text, '\n'));
    for (const char* sign : {" -c -o ", "] Compiling "}) {
      for (std::size_t at = 0; (at = text.find(sign, at)) != std::string_view::npos; ++at)
        ++compilations_;
    }
    if (std::chrono::steady_clock::now() < next_report) return;
    next_report = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
    // The estimate may be short, and the fraction must still neither fall nor reach 1.
    const int done = compiles ? compilations_ : lines;
    const double total =
        std::max(compiles ? options_.expected_compilations : kLinesOfConfigure, done + 10);
    reporter_.Phase(phase, done / total);
  };
  on_output("");
  const absl::StatusOr<ProcessResult> result =
      RunProcess(program, {.timeout = std::chrono::hours(2), .on_output = on_output});
  if (!result.ok() || result->exit_code >= 128) {
    was_interrupted_ = true;
    RETURN_IF_ERROR(result.status());
    return absl::UnavailableError(
        phase + (result->timed_out ? " did not finish in two hours" : " was ended by a signal"));
  }
  if (result->exit_code == 0) return absl::OkStatus();
  absl::Status failure = Failure(options_.on_failure, phase, Errors(result->output));
  was_interrupted_ = absl::IsResourceExhausted(failure);
  return failure;
}

}  // namespace pgresidue
