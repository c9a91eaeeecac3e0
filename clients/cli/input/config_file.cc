#include "clients/cli/input/config_file.h"

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "re2/re2.h"
#include "utf8_validity.h"

namespace pgresidue::cli {
namespace {

struct Entry {
  std::string name;
  Value value;
};

// Our files are TOML, except that quotes are optional and a name may be repeated. This adds the
// quotes, puts a number before each name, and keeps every line where it is.
std::string AsToml(std::string_view rest) {
  // Text pasted from a web page may have no-break spaces.
  static const RE2 start(R"([ \t\xA0]*(?:--)?([\w-]+)[ \t\xA0]*=[ \t\xA0]*)");
  static const RE2 quoted(
      R"re(("""(?s:\\.|[^\\])*?"""|'''(?s:.)*?'''|"(?:\\.|[^"\n])*"|'[^'\n]*'))re");
  static const RE2 between_items(R"(((?:[\s,]|#.*)*))");
  // A comment starts at a # that follows a space outside quotes, so GIT_URL#REF stays whole.
  static const RE2 bare(R"re(((?:"[^"\n]*"|'[^'\n]*'|[^\s#]#+|[^\n#])*))re");
  static const RE2 bare_item(R"re(((?:"[^"\n]*"|'[^'\n]*'|[^\s#,\]]#+|[^\n#,\]])+))re");
  std::string toml;
  std::string piece;
  const auto add_value = [&](const RE2& unquoted) {
    if (RE2::Consume(&rest, quoted, &piece)) {
      toml += piece;
    } else if (rest.find_first_of("\"'{") != 0 && RE2::Consume(&rest, unquoted, &piece)) {
      absl::StripAsciiWhitespace(&piece);
      absl::StrAppend(&toml, "\"", absl::StrReplaceAll(piece, {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"");
    } else {
      return false;
    }
    return true;
  };
  for (std::string name; !rest.empty();) {
    if (RE2::Consume(&rest, start, &name)) {
      absl::StrAppendFormat(&toml, "\"%09d %s\" = ", toml.size(), name);
      if (absl::ConsumePrefix(&rest, "[")) {
        toml += '[';
        while (RE2::Consume(&rest, between_items, &piece) &&
               (toml += piece, add_value(bare_item))) {
        }
      } else {
        add_value(bare);
      }
    }
    const std::size_t end = std::min(rest.find('\n'), rest.size() - 1) + 1;
    toml += absl::StrReplaceAll(rest.substr(0, end), {{"\u00A0", " "}});
    rest.remove_prefix(std::min(end, rest.size()));
  }
  return toml;
}

// Errors never quote a value, which may be a password.
absl::StatusOr<std::vector<Entry>> ParseEntries(const std::filesystem::path& file,
                                                std::string_view text) {
  const auto error = [&](std::size_t line, std::string_view problem) {
    return absl::InvalidArgumentError(absl::StrCat(file.string(), ":", line, ": ", problem));
  };
  if (const std::size_t valid = utf8_range::SpanStructurallyValid(text); valid < text.size())
    return error(std::ranges::count(text.substr(0, valid), '\n') + 1, "it is not UTF-8");
  const toml::parse_result parsed = toml::parse(AsToml(text));
  if (!parsed) return error(parsed.error().source().begin.line, parsed.error().description());
  std::vector<Entry> entries;
  for (const auto& [key, node] : parsed.table()) {
    std::string name;
    if (!RE2::FullMatch(key.str(), R"(\d{9} (.*))", &name))
      return error(key.source().begin.line, "expected NAME = VALUE; the file has no sections");
    std::ranges::replace(name, '_', '-');
    const toml::array* list = node.as_array();
    for (std::size_t i = 0; i < (list == nullptr ? 1 : list->size()); ++i) {
      const toml::node& item = list == nullptr ? node : (*list)[i];
      const std::size_t line = item.source().begin.line;
      if (!item.is_string()) {
        return error(line, absl::StrCat("a value cannot be a table; write a list, such as ", name,
                                        R"( = ["a=1", "b=2"])"));
      }
      entries.push_back({name,
                         {item.as_string()->get(),
                          absl::StrCat(file.string(), ":", line, ": ", name), file.parent_path()}});
    }
  }
  return entries;
}

bool IsOptionOfAnyCommand(std::string_view name) {
  return std::ranges::any_of(Commands(),
                             [&](const Command& command) { return command.Find(name) != nullptr; });
}

// A few names mean one thing to `verify`, for which the file is written, and another elsewhere.
bool Applies(std::string_view name, const std::string& value, const Command& command) {
  if (command.Find(name) == nullptr) return false;
  // It is a number for the lists, and a switch for `bench`.
  if (name == "limit")
    return (command.name == "bench") == (!value.empty() && absl::ascii_isalpha(value[0]));
  if (command.name == "faults") return name != "regress";
  if (command.name == "mutate") return name != "duration" && name != "fail-below";
  return !command.name.ends_with(" list") || (name != "label" && name != "target");
}

// Whether a flag takes the place of the file's value.
bool IsOverridden(const Entry& entry, const Arguments& flags) {
  static const std::vector<std::vector<std::string_view>> alternatives = {
      {"postgres", "install", "dsn", "target"},
      {"patch", "no-patch", "seeded-fault"},
      {"base", "baseline-postgres", "baseline-install", "baseline-dsn"},
      {"duration", "scenarios"},
      {"server", "state-dir"}};
  for (const auto& group : alternatives) {
    if (std::ranges::count(group, entry.name) == 0) continue;
    return std::ranges::any_of(group, [&](auto name) { return flags.Find(name) != nullptr; });
  }
  const bool is_named = absl::StrContains(flags.command->Find(entry.name)->value, '=');
  const auto name_in = [](const Value& value) {
    return value.Assignment().value_or(std::pair("", "")).first;
  };
  return std::ranges::any_of(flags.All(entry.name), [&](const Value& flag) {
    return !is_named || name_in(flag) == name_in(entry.value);
  });
}

}  // namespace

absl::Status AddConfigFile(const std::filesystem::path& file, Arguments& arguments) {
  ASSIGN_OR_RETURN(std::string text, ReadText(file));
  text = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  ASSIGN_OR_RETURN(std::vector<Entry> entries, ParseEntries(file, text));
  Arguments from_file;
  for (Entry& entry : entries) {
    Value& value = entry.value;
    if (entry.name == "config") return value.Error("one file cannot name another");
    if (!IsOptionOfAnyCommand(entry.name)) return value.Error("there is no such option");
    if (!Applies(entry.name, value.text, *arguments.command)) continue;
    const Option& option = *arguments.command->Find(entry.name);
    if (value.text.empty() && !entry.name.ends_with("dsn"))
      return value.Error("the value is empty");
    if (option.is_switch()) {
      const std::string lower = absl::AsciiStrToLower(value.text);
      bool on = lower == "on";
      if (!on && lower != "off" && !absl::SimpleAtob(lower, &on)) {
        return value.Error("it must be true or false");
      }
      value.text = on ? "true" : "false";
    }
    // `findings accept` takes one known-findings file: the last of those that `verify` reads.
    if (!option.repeatable && entry.name != "known" && entry.name != "expect" &&
        from_file.Find(entry.name) != nullptr) {
      return value.Error("it is given twice");
    }
    if (!IsOverridden(entry, arguments)) from_file.options[entry.name].push_back(value);
  }
  for (auto& [name, values] : from_file.options) {
    std::vector<Value>& merged = arguments.options[name];
    merged.insert(merged.begin(), values.begin(), values.end());
  }
  return absl::OkStatus();
}

}  // namespace pgresidue::cli
