#pragma once

// What the model says a right server does with a scenario.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// Raised by a scenario's own SQL when a table that must be empty is not.
inline constexpr char kNotEmptySqlstate[] = "ZR001";
// Likewise, when a table or session that is gone has left something behind.
inline constexpr char kLeftBehindSqlstate[] = "ZR002";
// Likewise, when a session could use another's table.
inline constexpr char kForeignAccessSqlstate[] = "ZR003";

// The right result of one read or measurement.
struct Observation {
  std::string table;
  bool global = false;
  // Where it is in its step: the part, and the number of the loop's round.
  int part = 0;
  int round = 0;
  // For a read, the tags in ascending order.
  std::vector<int> rows;
  // For a measurement, the size that the relation must not exceed.
  std::optional<v1::Measure> measure;
  // Whether the table's last rows were rolled back, rather than deleted by their own commit.
  bool rolled_back_rows = false;
};

// The right result of one step, and what checking it shows.
struct Expectation {
  // Empty for success.
  std::string sqlstate;
  bool may_succeed = false;
  bool may_warn = false;
  std::vector<Observation> observations;

  // Whether a transaction committed.
  bool committed = false;
  // The parts that are a session's first use of a global table.
  std::vector<int> first_uses;
  // Counts for Stats, which defines them.
  int commits_checked = 0;
  int global_commits_checked = 0;
  int local_deletions_observed = 0;
  int global_deletions_observed = 0;
  int tables_listed = 0;
  int tables_touched = 0;

  bool Allows(const std::string& seen) const {
    return seen == sqlstate || (may_succeed && seen.empty());
  }
};

// What became of the rows with one tag.
struct Fate {
  int connection = 0;
  // The first step whose commit deleted one of them.
  std::optional<int> deleted_by_step;
};

struct Prediction {
  std::vector<Expectation> steps;
  std::map<int, Fate> fates;
};

}  // namespace pgresidue
