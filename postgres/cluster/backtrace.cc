#include "postgres/cluster/backtrace.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/build/crash_handler.h"
#include "postgres/build/make.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

// Offsets that follow each other in one file.
struct Frames {
  std::string file;
  std::vector<std::string> offsets;

  auto operator<=>(const Frames&) const = default;
};

// "function at file:line", with the file from the top of the source. Reading the debug information
// takes a second, and one bug crashes in one place many times.
const std::vector<std::string>& Calls(const Frames& frames) {
  static std::map<Frames, std::vector<std::string>> known;
  const auto [entry, is_new] = known.try_emplace(frames);
  const auto tool = FindCompilerTool("addr2line");
  if (!is_new || !tool.ok()) return entry->second;
  Program program = {{*tool, "--functions", "--inlines", "--pretty-print", "--exe=" + frames.file},
                     CleanEnvironment()};
  for (const std::string& offset : frames.offsets) program.argv.push_back("0x" + offset);
  const std::string output = RunChecked(program, "addr2line").value_or("");
  static const RE2 call(R"((\w[\w.]*) at (?:\S*/tree/)?([^\s?]+):(\d+))");
  std::string function;
  std::string file;
  std::string line;
  for (std::string_view rest = output; RE2::FindAndConsume(&rest, call, &function, &file, &line);) {
    entry->second.push_back(absl::StrCat(
        function, " at ", std::filesystem::path(file).lexically_normal().string(), ":", line));
  }
  return entry->second;
}

}  // namespace

void AddLog(std::string_view log, v1::Finding& finding) {
  std::vector<Frames> stack;
  std::string rest;
  bool is_complete = false;
  for (std::string_view line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    if (!absl::ConsumePrefix(&line, kFrameMark)) {
      absl::StrAppend(&rest, line, "\n");
      is_complete = !stack.empty();
    } else if (!is_complete) {
      const std::pair<std::string, std::string> frame =
          absl::StrSplit(line, absl::MaxSplits(' ', 1));
      if (stack.empty() || stack.back().file != frame.second) stack.push_back({frame.second});
      stack.back().offsets.push_back(frame.first);
    }
  }
  finding.set_server_log(ValidUtf8(rest));
  for (const Frames& frames : stack) {
    for (const std::string& call : Calls(frames)) finding.add_backtrace(ValidUtf8(call));
  }
}

}  // namespace pgresidue
