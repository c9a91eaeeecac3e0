#pragma once

// What psql printed for a script, statement by statement, and how two such records differ. Pure.

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace pgresidue {

struct StatementResult {
  std::string sql;
  std::string output;  // With that of the backslash commands after it.
  int file = 0;        // Which of the workload's files it came from.
};

// A line of this and a number says which file the next statements come from.
inline constexpr char kFileMark[] = "pgresidue-file-";

// The first entry has no SQL: it is what came before the first statement.
using Transcript = std::vector<StatementResult>;

// Splits the output of `psql --single-step --no-align`. Drops \timing's lines and the numbers in
// the names of temporary schemas.
Transcript ParseTranscript(std::string_view output);

bool IsError(std::string_view output);

// The output of an entry, or words that say that it is missing.
std::string_view OutputAt(const Transcript& transcript, std::size_t index);

// The line of its file, `script`, at which an entry's statement starts. For a statement that is not
// in the text, such as one from \gexec, that of the last one that is.
int LineOf(const Transcript& transcript, std::size_t index, std::string_view script);

// The parts of the results that vary between runs on one server.
class Noise {
 public:
  // Marks the columns in which the runs differ, or a whole result if its shape does. A statement
  // that always succeeds must still succeed.
  void Learn(const Transcript& one_run, const Transcript& another);

  // Whether the entry differs in a part that is not marked.
  bool Differs(const Transcript& left, const Transcript& right, std::size_t index) const;
  std::optional<std::size_t> FirstDifference(const Transcript& left, const Transcript& right) const;

  // An entry's output without its marked parts.
  std::string SteadyPart(const Transcript& transcript, std::size_t index) const;

  // The entries with any part marked, in order.
  std::vector<std::size_t> entries() const;
  bool IsWhollyMarked(std::size_t index) const;

 private:
  std::map<std::size_t, std::set<int>> columns_;
};

}  // namespace pgresidue
