#pragma once

// Edits of loops, for bugs that need many tables. Like those of edits.h, they are pure and their
// results need Repair().

#include <map>
#include <string>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// The families of tables that loops create, by pattern such as pgr_m3_{i}.
std::map<std::string, v1::Range> FamiliesOf(const v1::Scenario& scenario);

// Narrows every loop over a family to the members in `kept`.
v1::Scenario NarrowFamily(v1::Scenario scenario, const std::string& pattern, const v1::Range& kept);

// Makes each loop of one round a plain step.
v1::Scenario Unroll(v1::Scenario scenario);

// Scenarios in which like tables are created by one loop, and written by one where the writes are
// consecutive.
std::vector<v1::Scenario> Folded(const v1::Scenario& scenario);

// A step that creates `count` DELETE ROWS tables that nothing else in `scenario` uses.
v1::Step Bystanders(const v1::Scenario& scenario, int count);

}  // namespace pgresidue
