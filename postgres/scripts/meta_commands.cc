#include "postgres/scripts/meta_commands.h"

#include "absl/strings/str_cat.h"
#include "postgres/sql/script.h"

namespace pgresidue {

std::string RewriteMetaCommands(std::string_view script,
                                const std::function<std::string(std::string)>& rewrite) {
  std::string result;
  size_t copied = 0;
  for (const ScriptItem& item : SplitScript(script)) {
    if (item.meta_command.empty()) continue;
    const size_t start = script.rfind(item.meta_command, item.end - item.meta_command.size());
    absl::StrAppend(&result, script.substr(copied, start - copied), rewrite(item.meta_command));
    copied = start + item.meta_command.size();
  }
  return result.append(script.substr(copied));
}

}  // namespace pgresidue
