#pragma once

// What the model says a right server does with a scenario.

#include <algorithm>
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
// Likewise, when a table holds a transaction ID that is older than the catalogs say.
inline constexpr char kWraparoundSqlstate[] = "ZR004";
// Likewise, when a replica or a dump is wrong.
inline constexpr char kReplicaSqlstate[] = "ZR005";

// The right result of one read or measurement.
struct Observation {
  std::string table;
  bool global = false;
  // Where it is in its step: the part, and the number of the loop's round.
  int part = 0;
  int round = 0;
  // For a read, the tags in ascending order.
  std::vector<int> rows;
  // Whether the model knows them. If not, any rows are right.
  bool known = true;
  // Whether the table is opaque, so that the model does not know where a row came from.
  bool opaque = false;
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
  // The starts of other SQLSTATEs that are right.
  std::vector<std::string> may_fail;
  // Whether the step before it has set up its disturbance.
  bool armed = false;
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
    if (seen == sqlstate || seen.empty()) return seen == sqlstate || may_succeed;
    // A scenario's own checks are never excused.
    return !seen.starts_with("ZR") && std::ranges::any_of(may_fail, [&](const auto& start) {
      return seen.starts_with(start);
    });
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
