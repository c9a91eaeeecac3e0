#include "clients/cli/input/config_file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "utf8_validity.h"

namespace pgresidue::cli {
namespace {

struct Entry {
  std::string name;
  Value value;
};

// Errors never quote a value, which may be a password.
class Parser {
 public:
  Parser(const std::filesystem::path& file, std::string_view text)
      : file_(file), text_(text), rest_(text) {}

  absl::StatusOr<std::vector<Entry>> Parse() {
    if (const std::size_t valid = utf8_range::SpanStructurallyValid(text_); valid < text_.size()) {
      rest_.remove_prefix(valid);
      return Error("it is not UTF-8");
    }
    while (SkipBlankLines(), !rest_.empty()) {
      RETURN_IF_ERROR(ParseOption());
      SkipToEndOfLine();
      if (!rest_.empty() && !Take('\n')) return Error("there is more after the value");
    }
    return entries_;
  }

 private:
  std::string Place() {
    const std::string_view passed = text_.substr(counted_, text_.size() - rest_.size() - counted_);
    line_ += std::ranges::count(passed, '\n');
    counted_ += passed.size();
    return absl::StrCat(file_.string(), ":", line_);
  }
  absl::Status Error(std::string_view problem) {
    return absl::InvalidArgumentError(absl::StrCat(Place(), ": ", problem));
  }

  bool Take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  std::string_view TakeUpTo(std::size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  // Text pasted from a web page may have no-break spaces.
  void SkipSpaces() {
    while (Take(' ') || Take('\t') || absl::ConsumePrefix(&rest_, "\u00A0")) {
    }
  }
  void SkipToEndOfLine() {
    SkipSpaces();
    if (rest_.starts_with('#')) TakeUpTo(rest_.find('\n'));
  }
  void SkipBlankLines() {
    do {
      SkipToEndOfLine();
    } while (Take('\n'));
  }

  absl::Status ParseOption() {
    if (rest_.starts_with('[')) return Error("the file has no sections");
    const std::string_view name =
        TakeUpTo(std::ranges::find_if_not(
                     rest_, [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; }) -
                 rest_.begin());
    SkipSpaces();
    if (name.empty() || !Take('=')) return Error("expected NAME = VALUE");
    name_ = absl::StrReplaceAll(name.substr(name.starts_with("--") ? 2 : 0), {{"_", "-"}});
    SkipSpaces();
    if (!Take('[')) return ParseValue("\n");
    while (SkipBlankLines(), !Take(']')) {
      if (rest_.empty()) return Error(absl::StrCat("the list of ", name_, " lacks its ]"));
      RETURN_IF_ERROR(ParseValue(",]\n"));
      SkipBlankLines();
      if (!Take(',') && !rest_.starts_with(']')) return Error("expected , or ] in the list");
    }
    return absl::OkStatus();
  }

  absl::Status ParseValue(std::string_view ends) {
    if (rest_.starts_with('{')) {
      return Error(absl::StrCat("a value cannot be a table; write a list, such as ", name_,
                                R"( = ["a=1", "b=2"])"));
    }
    Value value = {"", absl::StrCat(Place(), ": ", name_), file_.parent_path()};
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      ASSIGN_OR_RETURN(value.text, ParseQuoted());
    } else {
      value.text = ParseBare(ends);
    }
    entries_.push_back({name_, value});
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ParseQuoted() {
    const bool is_long = rest_.starts_with(std::string(3, rest_[0]));
    const std::string_view quote = TakeUpTo(is_long ? 3 : 1);
    if (is_long) Take('\n');
    std::string text;
    while (!absl::ConsumePrefix(&rest_, quote)) {
      if (rest_.empty() || (rest_[0] == '\n' && !is_long))
        return Error("the closing quote is missing");
      if (quote[0] == '"' && Take('\\')) {
        const std::size_t escape = std::string_view("\\\"nt").find(rest_.substr(0, 1));
        if (rest_.empty() || escape == std::string_view::npos) {
          return Error(R"(in double quotes, \ must be followed by \, ", n or t)");
        }
        text += "\\\"\n\t"[escape];
        rest_.remove_prefix(1);
      } else {
        text += TakeUpTo(1);
      }
    }
    return text;
  }

  // A comment starts at a # that follows a space outside quotes, so GIT_URL#REF stays whole.
  std::string ParseBare(std::string_view ends) {
    char quote = 0;
    std::size_t end = 0;
    for (; end < rest_.size() && !absl::StrContains(ends, rest_[end]); ++end) {
      const char c = rest_[end];
      if (quote == 0 && c == '#' && (end == 0 || absl::ascii_isblank(rest_[end - 1]))) break;
      if (quote == c) {
        quote = 0;
      } else if (quote == 0 && (c == '"' || c == '\'')) {
        quote = c;
      }
    }
    return std::string(absl::StripAsciiWhitespace(TakeUpTo(end)));
  }

  const std::filesystem::path& file_;
  const std::string_view text_;
  std::string_view rest_;
  std::size_t counted_ = 0;  // Where line_ was last worked out.
  std::ptrdiff_t line_ = 1;
  std::string name_;
  std::vector<Entry> entries_;
};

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
  ASSIGN_OR_RETURN(std::vector<Entry> entries, Parser(file, text).Parse());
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
