#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// The statements that a step sends, without final semicolons. A DO block is one.
std::vector<std::string> StatementsOf(const v1::Step& step);

// The generated names in its SQL, such as pgr_t4, each without any ending.
std::set<std::string> NamesIn(const v1::Step& step);
inline constexpr char kNamePattern[] = R"(pgr_[a-z]\d{1,8})";

// Whether the step returns one row for each of its queries, holding that query's result as an
// array.
bool ReturnsArrays(const v1::Step& step);

// The tables that outlive a scenario's sessions: permanent and global ones, youngest first.
std::vector<v1::Table> SharedTables(const v1::Scenario& scenario);

// Whether it stops the server as in a crash.
bool Restarts(const v1::Scenario& scenario);

// Whether it has statements that we did not write, and so runs in a database of its own.
bool NeedsOwnDatabase(const v1::Scenario& scenario);
inline constexpr char kOwnDatabase[] = "pgr_database";

// Whether such statements make global tables, which are then the server's own.
bool HasOthersGlobalTables(const v1::Scenario& scenario);

// Whether it may leave a prepared transaction if it is cut short.
bool Prepares(const v1::Scenario& scenario);

// How many tables a scenario creates.
int CountTables(const v1::Scenario& scenario);

// All global tables of a scenario are of one implementation.
std::optional<v1::Table> AnyGlobalTable(const v1::Scenario& scenario);
inline bool HasGlobalTables(const v1::Scenario& scenario) {
  return AnyGlobalTable(scenario).has_value();
}
// Whether its sessions load the extension that gives global tables, if the server has one.
inline bool NeedsExtension(const v1::Scenario& scenario) {
  const std::optional<v1::Table> table = AnyGlobalTable(scenario);
  return table && !table->native();
}

}  // namespace pgresidue
