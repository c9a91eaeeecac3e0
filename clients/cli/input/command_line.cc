#include "clients/cli/input/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "clients/cli/input/reference.h"
#include "utf8_validity.h"

namespace pgresidue::cli {
namespace {

void Declare(const Command& command, CLI::App& app) {
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) {
      const std::string flag = absl::StrCat("--", option.name);
      const std::string help = absl::StrCat(option.help, option.repeatable ? "; repeatable" : "");
      CLI::Option* added = nullptr;
      if (option.is_switch()) {
        added = app.add_flag(flag, help);
      } else {
        added = app.add_option(flag, help)->type_name(std::string(option.value));
      }
      added->group(std::string(group.title))->take_all();
    }
  }
  if (command.operands.most > 0) {
    app.add_option(std::string(command.operands.name))
        ->expected(1, command.operands.most)
        ->allow_extra_args(command.operands.most > 1)
        ->required(command.operands.least > 0);
  }
}

// A stray word is often the rest of a connection string that lacked its quotes.
absl::Status Unexpected(const std::string& word, const Arguments& arguments) {
  const std::string name = word.substr(0, word.find('='));
  if (word.starts_with("--")) {
    return absl::InvalidArgumentError(absl::StrCat("there is no option ", name, " here"));
  }
  if (arguments.Find("dsn") != nullptr || arguments.Find("baseline-dsn") != nullptr ||
      name != word || absl::StrContains(word, '@')) {
    return absl::InvalidArgumentError(
        "there is an argument too many; a value with spaces needs quotes");
  }
  const bool wants_command = arguments.command == nullptr || arguments.command->groups.empty();
  return absl::InvalidArgumentError(
      absl::StrCat(wants_command ? "there is no command '" : "unexpected argument '", word, "'"));
}

absl::Status Collect(const Option& option, const CLI::App& app, Arguments& arguments) {
  const std::string flag = absl::StrCat("--", option.name);
  for (const std::string& text : app.get_option(flag)->results()) {
    Value value = {text, flag};
    if (option.is_switch()) {
      bool on = false;
      if (!absl::SimpleAtob(text, &on)) return value.Error("it takes no value but true or false");
      value.text = on ? "true" : "false";
    } else if (text.empty() && !option.name.ends_with("dsn")) {
      return value.Error("the value is empty");
    } else if (text.starts_with("--") && arguments.command->Find(text.substr(2)) != nullptr) {
      return value.Error(absl::StrCat("it needs a value, ", option.value));
    }
    std::vector<Value>& values = arguments.options[std::string(option.name)];
    if (!option.repeatable && !values.empty() && values.back().text != value.text) {
      return value.Error("it is given twice");
    }
    values.push_back(value);
  }
  return absl::OkStatus();
}

absl::StatusOr<Arguments> Collect(const CLI::App& root,
                                  const std::vector<const CLI::App*>& commands) {
  Arguments arguments;
  const CLI::App* app = &root;
  for (std::size_t i = 0; i < commands.size(); ++i) {
    if (!commands[i]->parsed()) continue;
    app = commands[i];
    arguments.command = &Commands()[i];
  }
  if (arguments.command != nullptr) {
    for (const OptionGroup& group : arguments.command->groups) {
      for (const Option& option : group.options) RETURN_IF_ERROR(Collect(option, *app, arguments));
    }
  }
  for (const std::string& word : root.remaining(true)) {
    if (word != "--") return Unexpected(word, arguments);
  }
  if (arguments.command == nullptr || arguments.command->groups.empty()) {
    return absl::InvalidArgumentError("a command is needed\n\n" + app->help());
  }
  if (const Operands& operands = arguments.command->operands; operands.most > 0) {
    arguments.operands = app->get_option(std::string(operands.name))->results();
    if (std::ssize(arguments.operands) < operands.least) {
      return absl::InvalidArgumentError(
          absl::StrCat(arguments.command->name, " needs ", operands.least, " of ", operands.name));
    }
  }
  return arguments;
}

// The options that every command has may also come before the command's name.
std::vector<std::string> WithCommandFirst(std::vector<std::string> words) {
  const auto names_a_command = [](const std::string& name) {
    return std::ranges::count(Commands(), name, &Command::name) != 0;
  };
  std::string name;
  std::ptrdiff_t placed = 0;
  for (auto word = words.begin(); word < words.end(); ++word) {
    const std::size_t equals = word->find('=');
    const std::string longer = name.empty() ? *word : absl::StrCat(name, " ", *word);
    if (names_a_command(longer)) {
      name = longer;
      std::rotate(words.begin() + placed++, word, word + 1);
      continue;
    }
    const bool is_common = word->starts_with("--") &&
                           CommandNamed("info").Find(word->substr(2, equals - 2)) != nullptr;
    if (!is_common || (equals == std::string::npos && ++word == words.end())) break;
  }
  return words;
}

}  // namespace

absl::StatusOr<std::optional<Arguments>> ParseCommandLine(const std::vector<std::string>& words,
                                                          const std::string& version) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!utf8_range::IsStructurallyValid(words[i])) {
      return absl::InvalidArgumentError(absl::StrCat("argument ", i + 1, " is not UTF-8"));
    }
  }
  CLI::App root("Tests that a commit never leaves rows in an ON COMMIT DELETE ROWS table.",
                "pgresidue");
  root.set_version_flag("--version", "pgresidue " + version);
  root.add_flag_callback(
      "--reference",
      [] { throw CLI::CallForVersion(std::string(absl::StripSuffix(FlagsReference(), "\n")), 0); },
      "Print every command and flag, as Markdown");
  root.footer("Exit codes: 0 pass, 1 fail, 2 wrong call or bad input, 3 inconclusive.");
  root.allow_extras()->require_subcommand(0, 1);
  root.get_formatter()->column_width(34);
  root.get_formatter()->right_column_width(76);
  std::vector<const CLI::App*> commands;
  CLI::App* parent = nullptr;
  for (const Command& command : Commands()) {
    const std::size_t space = command.name.find(' ');
    CLI::App* app = (space == std::string_view::npos ? &root : parent)
                        ->add_subcommand(std::string(command.name.substr(space + 1)),
                                         std::string(command.help));
    if (command.groups.empty())
      parent = app->usage(absl::StrCat("pgresidue ", command.name, " SUBCOMMAND"));
    Declare(command, *app);
    commands.push_back(app);
  }
  try {
    const std::vector<std::string> ordered = WithCommandFirst(words);
    root.parse(std::vector<std::string>(ordered.rbegin(), ordered.rend()));
  } catch (const CLI::Success& answered) {
    root.exit(answered);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(absl::StrCat(error.what(), "; see --help"));
  }
  return Collect(root, commands);
}

}  // namespace pgresidue::cli
