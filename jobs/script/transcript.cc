#include "jobs/script/transcript.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace pgresidue {
namespace {

constexpr auto kNone = std::string_view::npos;
// Beside real columns: the number of rows and columns, and whether the statement failed.
constexpr int kShape = -1;
constexpr int kOutcome = -2;

std::string WithoutSessionNumbers(std::string line) {
  for (const std::string_view prefix : {"pg_temp_", "pg_toast_temp_"}) {
    for (std::size_t at = 0; (at = line.find(prefix, at)) != kNone;) {
      at += prefix.size();
      const std::size_t digits =
          std::min(line.find_first_not_of("0123456789", at), line.size()) - at;
      if (digits > 0) line.replace(at, digits, "N");
    }
  }
  return line;
}

std::set<int> DifferingColumns(std::string_view left, std::string_view right) {
  if (left == right) return {};
  if (IsError(left) != IsError(right)) return {kShape, kOutcome};
  const std::vector<std::string_view> left_rows = absl::StrSplit(left, '\n');
  const std::vector<std::string_view> right_rows = absl::StrSplit(right, '\n');
  if (left_rows.size() != right_rows.size()) return {kShape};
  std::set<int> columns;
  for (std::size_t row = 0; row < left_rows.size(); ++row) {
    const std::vector<std::string_view> left_cells = absl::StrSplit(left_rows[row], '|');
    const std::vector<std::string_view> right_cells = absl::StrSplit(right_rows[row], '|');
    if (left_cells.size() != right_cells.size()) return {kShape};
    for (std::size_t column = 0; column < left_cells.size(); ++column) {
      if (left_cells[column] != right_cells[column]) columns.insert(static_cast<int>(column));
    }
  }
  return columns;
}

// Where `sql` is in the script, at or after `from`, and how much of it is there as psql sent it.
std::optional<std::pair<std::size_t, std::size_t>> Locate(std::string_view sql,
                                                          std::string_view script,
                                                          std::size_t from) {
  const std::string_view first_word = sql.substr(0, sql.find_first_of(" \t\n(;"));
  for (std::size_t at = from; (at = script.find(first_word, at)) != kNone; ++at) {
    const std::size_t before = at == 0 ? kNone : script.find_last_not_of(" \t", at - 1);
    if (before != kNone && !absl::StrContains("\n;/\\", script[before])) continue;
    const std::string_view text = script.substr(at);
    const std::size_t same = std::ranges::mismatch(sql, text).in1 - sql.begin();
    // psql fills in variables, and leaves out backslash commands and some comments and blank lines.
    if (same == sql.size() || same == text.size() || absl::StrContains(":\\\n", text[same]) ||
        text.substr(same).starts_with("--")) {
      return std::pair(at, same);
    }
  }
  return std::nullopt;
}

}  // namespace

bool IsError(std::string_view output) { return absl::StrContains(output, ": ERROR:  "); }

Transcript ParseTranscript(std::string_view output) {
  Transcript transcript(1);
  bool in_sql = false;
  int file = 0;
  for (const std::string_view line : absl::StrSplit(output, '\n')) {
    StatementResult& last = transcript.back();
    if (const std::size_t at = line.find("**(Single step mode: verify command)**"); at != kNone) {
      last.output += line.substr(0, at == 0 ? 0 : at - 1);  // After \echo -n.
      transcript.push_back({.file = file});
      in_sql = true;
    } else if (in_sql) {
      in_sql =
          !absl::StrContains(line, "**(press return to proceed or enter x and return to cancel)");
      if (in_sql) last.sql.append(line).append("\n");
    } else if (int next = 0; line.starts_with(kFileMark) &&
                             absl::SimpleAtoi(line.substr(sizeof kFileMark - 1), &next)) {
      file = next;
    } else if (!line.starts_with("Time: ") || !absl::StrContains(line, " ms")) {
      last.output.append(WithoutSessionNumbers(std::string(line))).append("\n");
    }
  }
  if (!transcript.back().output.empty()) transcript.back().output.pop_back();
  for (StatementResult& entry : transcript) {
    absl::StripAsciiWhitespace(&entry.sql);
    if (entry.output.ends_with('\n')) entry.output.pop_back();
  }
  return transcript;
}

std::string_view OutputAt(const Transcript& transcript, std::size_t index) {
  if (index < transcript.size()) return transcript[index].output;
  return "(the script ended before this statement)";
}

int LineOf(const Transcript& transcript, std::size_t index, std::string_view script) {
  std::size_t start = 0;
  std::size_t end = 0;
  int misses_left = 200;  // Each reads the rest of the script.
  for (std::size_t entry = 1; entry <= index && entry < transcript.size() && misses_left > 0;
       ++entry) {
    if (index < transcript.size() && transcript[entry].file != transcript[index].file) continue;
    if (const auto place = Locate(transcript[entry].sql, script, end)) {
      start = place->first;
      end = start + place->second;
    } else {
      --misses_left;
    }
  }
  return 1 + static_cast<int>(std::ranges::count(script.substr(0, start), '\n'));
}

void Noise::Learn(const Transcript& one_run, const Transcript& another) {
  for (std::size_t index = 0; index < std::max(one_run.size(), another.size()); ++index) {
    std::set<int> columns = DifferingColumns(OutputAt(one_run, index), OutputAt(another, index));
    if (!columns.empty()) columns_[index].merge(columns);
  }
}

bool Noise::Differs(const Transcript& left, const Transcript& right, std::size_t index) const {
  const std::set<int> columns = DifferingColumns(OutputAt(left, index), OutputAt(right, index));
  const auto marked = columns_.find(index);
  if (IsWhollyMarked(index) && !columns.contains(kOutcome)) return false;
  return marked == columns_.end() ? !columns.empty()
                                  : !std::ranges::includes(marked->second, columns);
}

std::optional<std::size_t> Noise::FirstDifference(const Transcript& left,
                                                  const Transcript& right) const {
  for (std::size_t index = 0; index < std::max(left.size(), right.size()); ++index) {
    if (Differs(left, right, index)) return index;
  }
  return std::nullopt;
}

std::string Noise::SteadyPart(const Transcript& transcript, std::size_t index) const {
  const std::string_view output = OutputAt(transcript, index);
  if (IsWhollyMarked(index)) return IsError(output) ? "an error" : "a result";
  const auto marked = columns_.find(index);
  std::string steady;
  for (const std::string_view row : absl::StrSplit(output, '\n')) {
    int column = 0;
    for (const std::string_view cell : absl::StrSplit(row, '|')) {
      if (marked == columns_.end() || !marked->second.contains(column++)) steady.append(cell);
      steady += '|';
    }
    steady += '\n';
  }
  return steady;
}

std::vector<std::size_t> Noise::entries() const {
  std::vector<std::size_t> indexes;
  indexes.reserve(columns_.size());
  for (const auto& [index, columns] : columns_) indexes.push_back(index);
  return indexes;
}

bool Noise::IsWhollyMarked(std::size_t index) const {
  const auto marked = columns_.find(index);
  return marked != columns_.end() && marked->second.contains(kShape);
}

}  // namespace pgresidue
