#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "verifier/model/world.h"

namespace pgresidue {

// One connection in the model. A value.
struct Session {
  enum class State { kIdle, kImplicit, kBlock, kAborted };

  // All that a rollback restores.
  struct Snapshot {
    World world;
    std::set<std::string> written;
    std::vector<v1::Rows> add_at_commit;
    std::optional<v1::Failure> fail_at_commit;
  };
  struct Savepoint {
    std::string name;
    Snapshot snapshot;
  };

  State state = State::kIdle;
  Snapshot now;
  Snapshot at_begin;
  std::vector<Savepoint> savepoints;

  // Of the current transaction.
  bool read_only = false;
  bool pending = false;
  bool used_temporary = false;
  bool used_global = false;
  bool wrote_opaque = false;
  // Whether a step of the block may have failed without a guard.
  bool may_be_aborted = false;
  // Whether it has used a table that every server refuses to prepare a transaction after.
  bool bars_prepare = false;

  // Once a foreign key is deferred, any write may leave a check pending.
  bool has_deferred_checks = false;
  // Likewise for a constraint of an opaque table, whose check may fail.
  bool commits_may_fail = false;
  // Whether a commit may have failed between emptying a heap and rebuilding its indexes. Until it
  // is repaired, even stock may then give any result for a temporary table.
  bool damaged = false;
  // Whether the last step has set up a disturbance of the next.
  bool armed = false;
  // Every table ever created, to tell one that is gone from one that never was.
  std::set<std::string> created;
  // DELETE ROWS tables whose storage has not been reset since a row was written.
  std::set<std::string> dirty;
  // Those that were last reset by a commit that had not written them.
  std::set<std::string> reclaimed;
  // Tables that the last commit deleted rows from, and that nothing has read since.
  std::set<std::string> just_emptied;
  int unchecked_commits = 0;
  int global_unchecked_commits = 0;
};

}  // namespace pgresidue
