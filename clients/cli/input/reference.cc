#include "clients/cli/input/reference.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/input/options.h"

namespace pgresidue::cli {
namespace {

std::string ListOf(const OptionGroup& group) {
  std::string list;
  for (const Option& option : group.options) {
    absl::StrAppend(&list, "- `--", option.name, option.is_switch() ? "" : " ", option.value, "`",
                    option.repeatable ? "\\*" : "", ": ", option.help, "\n");
  }
  return list;
}

int CommandsWith(const std::string& list) {
  int count = 0;
  for (const Command& command : Commands())
    count += static_cast<int>(std::ranges::count(command.groups, list, ListOf));
  return count;
}

}  // namespace

std::string FlagsReference() {
  std::string commands;
  std::vector<std::string> shared;
  for (const Command& command : Commands()) {
    if (command.groups.empty()) continue;
    std::string own;
    std::vector<std::string_view> also;
    for (const OptionGroup& group : command.groups) {
      if (CommandsWith(ListOf(group)) == 1 || group.title == "Options") {
        own += ListOf(group);
        continue;
      }
      if (group.title != "Common") also.push_back(group.title.substr(0, group.title.find(" (")));
      const std::string section = absl::StrCat("\n### ", group.title, "\n\n", ListOf(group));
      if (std::ranges::count(shared, section) == 0) shared.push_back(section);
    }
    absl::StrAppend(
        &commands, "\n### `", command.name, command.operands.name.empty() ? "" : " ",
        command.operands.name, command.operands.most > 1 ? "..." : "", "`\n\n", command.help, ".",
        also.empty() ? "" : absl::StrCat(" Also takes: ", absl::StrJoin(also, "; "), "."),
        own.empty() ? "\n" : "\n\n", own);
  }
  return absl::StrCat(
      "# Commands and flags\n\n`pgresidue --reference` prints this page. A flag marked \\* can be "
      "repeated. "
      "Every command but `serve` takes the [common](#common) ones.\n\n## Commands\n",
      commands, "\n## Shared flags\n", absl::StrJoin(shared, ""));
}

}  // namespace pgresidue::cli
