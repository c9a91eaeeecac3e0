#include "jobs/script/output_files.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "postgres/scripts/meta_commands.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

std::string EchoInLine(std::string line) {
  // What a pipe's program prints is compared as it is.
  constexpr std::string_view kFile = R"((?::?'[^'\n]*'|[^\s'"\\|(`][^\s'"\\]*))";
  static const RE2 send(
      absl::StrCat(R"(((?:^|[^\\])\\gx?[ \t]+(?:\([^)\n]*\)[ \t]*)?()", kFile, R"())[ \t]*$)"),
      RE2::Latin1);
  static const RE2 redirect(absl::StrCat(R"(^[ \t]*\\(?:o|out)(?:[ \t]+()", kFile, R"())?[ \t]*$)"),
                            RE2::Latin1);
  RE2::GlobalReplace(
      &line, send,
      R"(\1 \\set pgresidue_g \2 \\echo -n `test -f :'pgresidue_g' && cat :'pgresidue_g'`)");
  RE2::GlobalReplace(&line, redirect,
                     absl::StrReplaceAll(kCloseOutputFile, {{"\\", "\\\\"}}) + R"( \1 \\o \1)");
  return line;
}

}  // namespace

std::string EchoOutputFiles(std::string_view script) {
  return RewriteMetaCommands(script, EchoInLine);
}

}  // namespace pgresidue
