#pragma once

#include <string>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// The statements that a step sends, without final semicolons. A DO block is one.
std::vector<std::string> StatementsOf(const v1::Step& step);

// Whether the step returns one row for each of its queries, holding that query's result as an
// array.
bool ReturnsArrays(const v1::Step& step);

// The tables that outlive a scenario's sessions: permanent and global ones, youngest first.
std::vector<v1::Table> SharedTables(const v1::Scenario& scenario);

// How many tables a scenario creates.
int CountTables(const v1::Scenario& scenario);

bool HasGlobalTables(const v1::Scenario& scenario);

}  // namespace pgresidue
