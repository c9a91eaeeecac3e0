#include "clients/cli/input/arguments.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"

namespace pgresidue::cli {

absl::Status Value::Error(std::string_view problem) const {
  return absl::InvalidArgumentError(absl::StrCat(origin, ": ", problem));
}

std::filesystem::path Value::Path() const {
  const char* home = std::getenv("HOME");
  const bool in_home = home != nullptr && (text == "~" || text.starts_with("~/"));
  const std::filesystem::path path = in_home ? home + text.substr(1) : text;
  std::error_code ignored;
  std::filesystem::path result;
  for (const std::filesystem::path& part : std::filesystem::absolute(folder / path, ignored)) {
    // After a symbolic link, ".." does not undo the part before it.
    if (part == ".." && !std::filesystem::is_symlink(result, ignored) &&
        result.filename() != "..") {
      result = result.parent_path();
    } else if (!part.empty() && part != ".") {
      result /= part;
    }
  }
  return result;
}

absl::StatusOr<std::uint64_t> Value::Number(std::uint64_t least, std::uint64_t most) const {
  std::uint64_t number = 0;
  if (absl::SimpleAtoi(text, &number) && number >= least && number <= most) return number;
  return Error(absl::StrCat("'", text, "' is not a whole number from ", least, " to ", most));
}

absl::StatusOr<double> Value::Seconds() const {
  constexpr double kDay = 86400;
  const std::string time = absl::StrReplaceAll(text, {{" ", ""}, {"min", "m"}});
  double seconds = -1;
  if (absl::Duration duration; absl::ParseDuration(time, &duration)) {
    seconds = absl::ToDoubleSeconds(duration);
  } else if (double number = 0; absl::SimpleAtod(absl::StripSuffix(time, "d"), &number)) {
    seconds = time.ends_with('d') ? number * kDay : number;
  }
  if (seconds >= 0 && seconds <= 36500 * kDay) return seconds;
  return Error(absl::StrCat("'", text, "' is not a length of time, such as 30s, 5m, 1h30m or 7d"));
}

absl::StatusOr<std::int64_t> Value::Bytes() const {
  const std::string lower = absl::AsciiStrToLower(text);
  std::string_view digits = absl::StripSuffix(absl::StripSuffix(lower, "ib"), "b");
  const std::size_t unit = digits.empty() ? 0 : std::string_view("kmgt").find(digits.back()) + 1;
  if (unit != 0) digits.remove_suffix(1);
  if (double number = 0; absl::SimpleAtod(digits, &number)) {
    const double bytes = number * std::pow(1024, unit);
    if (bytes >= 0 && bytes < 1e18) return static_cast<std::int64_t>(std::ceil(bytes));
  }
  return Error(absl::StrCat("'", text, "' is not a size, such as 512MB or 8GB"));
}

absl::StatusOr<std::pair<std::string, std::string>> Value::Assignment() const {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) {
    return Error(absl::StrCat("'", text, "' is not of the form NAME=VALUE"));
  }
  const std::string_view view = text;
  return std::pair(std::string(absl::StripAsciiWhitespace(view.substr(0, equals))),
                   std::string(absl::StripAsciiWhitespace(view.substr(equals + 1))));
}

const std::vector<Value>& Arguments::All(std::string_view option) const {
  static const std::vector<Value> none;
  const auto found = options.find(option);
  return found == options.end() ? none : found->second;
}

const Value* Arguments::Find(std::string_view option) const {
  const std::vector<Value>& values = All(option);
  return values.empty() ? nullptr : &values.back();
}

std::string Arguments::Text(std::string_view option, std::string_view otherwise) const {
  return Or(option, otherwise).text;
}

Value Arguments::Or(std::string_view option, std::string_view otherwise) const {
  const Value* value = Find(option);
  return value != nullptr ? *value : Value{std::string(otherwise), absl::StrCat("--", option)};
}

absl::Status Arguments::AtMostOne(const std::vector<std::string_view>& exclusive) const {
  const Value* first = nullptr;
  for (const std::string_view option : exclusive) {
    const Value* value = Find(option);
    if (value == nullptr || (command->Find(option)->is_switch() && !IsOn(option))) continue;
    if (first != nullptr) return value->Error("it cannot be combined with " + first->origin);
    first = value;
  }
  return absl::OkStatus();
}

}  // namespace pgresidue::cli
