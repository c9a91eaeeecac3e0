#pragma once

// Compiling a server so that it tells which of its code runs. gcov's counters give the changed
// lines that ran in a whole search. The compiler's call at each basic block (-fsanitize-coverage)
// gives the edges that each step reaches, by which the search steers.

#include <array>
#include <cstdint>
#include <map>

#include "postgres/build/changes.h"

namespace pgresidue {

// Below an install's share folder: gcov's notes for the counted files, by their paths in the
// source.
inline constexpr char kNotesFolder[] = "gcov-notes";
// Likewise: a line for each stretch of traced code, with its first and last slot and its Interest.
inline constexpr char kTracedFile[] = "traced-code";
// Names the file that a server's processes map as an EdgeMap.
inline constexpr char kEdgesVariable[] = "PGRESIDUE_EDGES";

// Why code is traced. In the built program, kChanged is only for the changed lines themselves, and
// the rest of their functions is like the code for temporary tables.
enum class Interest : uint8_t { kNone, kTemporaryTables, kChanged };

// An edge is known by its slot: its offset in the program, divided by kSlotBytes. A process that
// reaches an edge whose slot is wanted clears that and adds the slot to the log.
struct EdgeMap {
  static constexpr uint32_t kSlotBytes = 8;
  static constexpr uint32_t kSlots = 1 << 23;
  static constexpr uint32_t kLogLength = 1 << 17;

  uint32_t logged;
  std::array<uint32_t, kLogLength> log;
  std::array<Interest, kSlots> wanted;
};

struct Instrumentation {
  // Paths in the source.
  std::vector<std::string> counted;
  std::vector<std::string> traced;
  std::set<std::string> rewritten;
  std::map<std::string, Interest> functions;
  std::map<std::string, std::set<int>> changed_lines;  // Of the traced files, by their own names.
};

// Marks the files of a patched tree that are to be compiled otherwise, and adds the code that they
// call. Changes nothing unless a unit of the server is among the changes.
absl::StatusOr<Instrumentation> Instrument(const std::filesystem::path& tree,
                                           const std::vector<ChangedFile>& changes);

// Adds the notes and the traced functions to the install that was made from `tree`.
absl::Status InstallInstrumentation(const Instrumentation& instrumentation,
                                    const std::filesystem::path& tree,
                                    const std::filesystem::path& install);

// The functions of a C file in PostgreSQL's layout that have one of `changed_lines`, or that deal
// with temporary tables.
std::map<std::string, Interest> FunctionsOfInterest(std::string_view text,
                                                    const std::set<int>& changed_lines);

}  // namespace pgresidue
