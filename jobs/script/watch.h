#pragma once

#include "jobs/script/player.h"
#include "jobs/script/purpose.h"

namespace pgresidue {

// A property that a server broke while it ran the scripts.
struct ScriptViolation {
  enum class Kind {
    kKeptRows,       // A DELETE ROWS table had a row after its transaction.
    kSharedRows,     // A global table's definition, which all sessions share, had a row.
    kLeftObjects,    // A session that had ended still had temporary objects.
    kInternalError,  // A statement failed with an error of class XX.
  };

  Kind kind = Kind::kKeptRows;
  std::string subject;  // The table, or the kinds of object.
  // Of the transcript: the statement that it showed after, and the first of that transaction.
  size_t entry = 0;
  size_t first_entry = 0;

  bool operator==(const ScriptViolation&) const = default;
  std::string property() const;
};

struct Watch {
  Playback playback;
  // The first of each subject, and at most 20 of a kind.
  std::vector<ScriptViolation> violations;
  // Those that were checked, in sessions with a temporary table that is not known to keep its rows.
  int commits = 0;
  // The statements with such a commit that could not be checked, and the entry of the first.
  int unchecked = 0;
  size_t first_unchecked = 0;
};

struct WatchOptions {
  std::chrono::milliseconds timeout;
  std::string connection_options;
  // What the scripts and the set-up say of their tables, which no catalog holds.
  TableActions actions;
  // The extension whose schema has the definitions of global tables, if any.
  std::string extension;
  // If set, what any violation but these leaves behind is removed at once, so that the rest of the
  // transcript is that of a server without it.
  const std::vector<ScriptViolation>* repairs_all_but = nullptr;
};

// Plays the scripts on a private cluster, and checks their temporary tables after each transaction
// and each session.
//
// Reading a table makes even a faulty gate truncate it, so another session looks at the size of its
// file. Only one that is not empty is read, in a transaction that is rolled back.
absl::StatusOr<Watch> PlayAndWatch(const Player& player, Server& server,
                                   const WatchOptions& options);

}  // namespace pgresidue
