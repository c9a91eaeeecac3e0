#pragma once

#include "jobs/script/player.h"

namespace pgresidue {

// An ON COMMIT DELETE ROWS table that had a row after its transaction.
struct Residue {
  std::string table;
  size_t entry = 0;  // Of the transcript: the statement that ended the transaction.

  bool operator==(const Residue&) const = default;
};

struct Watch {
  Playback playback;
  // The first of each table, and at most 20.
  std::vector<Residue> residues;
  // Those in sessions with a temporary table that is not known to keep its rows.
  int commits = 0;
};

// Plays the scripts on a private cluster, and checks their temporary tables after each transaction.
// `definitions` is SQL that may tell their ON COMMIT actions, which no catalog holds.
//
// Reading a table makes even a faulty gate truncate it, so another session looks at the size of its
// file. Only one that is not empty is read, in a transaction that is rolled back.
absl::StatusOr<Watch> PlayAndWatch(const Player& player, Server& server,
                                   std::chrono::milliseconds timeout,
                                   std::string_view connection_options,
                                   std::string_view definitions);

}  // namespace pgresidue
