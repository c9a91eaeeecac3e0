#pragma once

// The commands and their options, as data: the command line, the configuration file and the help
// text all come from these tables.

#include <string_view>
#include <vector>

namespace pgresidue::cli {

struct Option {
  std::string_view name;   // Without the dashes.
  std::string_view value;  // What the help calls its value; empty for a switch.
  std::string_view help;
  bool repeatable = false;

  bool is_switch() const { return value.empty(); }
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
};

// The words that follow a command.
struct Operands {
  std::string_view name;
  int least = 0;
  int most = 0;
};

struct Command {
  std::string_view name;  // Such as "verify" or "runs list".
  std::string_view help;
  std::vector<OptionGroup> groups;
  Operands operands;

  // Null if it has no such option.
  const Option* Find(std::string_view option) const;
};

// A command that has subcommands comes before them, and has no groups.
const std::vector<Command>& Commands();
const Command& CommandNamed(std::string_view name);

// The options that describe the servers.
const OptionGroup& SubjectOptions();

}  // namespace pgresidue::cli
