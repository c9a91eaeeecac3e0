#pragma once

// Ways to make a scenario simpler. They are pure, and what they return may not be valid until
// Repair() has been through it.

#include <optional>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// Removes the steps and parts that the model refuses, with the rest of their groups.
v1::Scenario Repair(v1::Scenario scenario);

// The scenario with `replacement` in place of steps [first, last), and without any group that one
// of those belonged to. The replacement goes on the connection of the first.
v1::Scenario Splice(const v1::Scenario& scenario, int first, int last,
                    const std::vector<v1::Step>& replacement = {});

// Sequences of plainer steps that could stand for this one, the plainest first.
std::vector<std::vector<v1::Step>> PlainerSteps(const v1::Step& step);

// Scenarios in which one table, or every table, has lost a trait such as its key or its parent.
std::vector<v1::Scenario> WithPlainerTables(const v1::Scenario& scenario);

// The scenario without the steps that have this kind.
v1::Scenario WithoutKind(v1::Scenario scenario, std::string_view kind);

// The scenario with every step on one connection.
v1::Scenario OnOneConnection(v1::Scenario scenario);

// With no step concurrent.
v1::Scenario InTurns(v1::Scenario scenario);

}  // namespace pgresidue
