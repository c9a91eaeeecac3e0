#pragma once

// A counterexample as SQL text, for every kind of repro.

#include <string>
#include <string_view>
#include <vector>

#include "verifier/trial/counterexample.h"

namespace pgresidue {

// Whether the step sends one statement many times.
bool IsRepeatedStatement(const v1::Step& step);

std::vector<std::string> SeparateStatements(const v1::Step& step);

// As a reader would count them: a repeated statement is one.
int CountStatements(const v1::Step& step);

// Each line behind `marker`. No line can end its comment early.
std::string Comment(const std::vector<std::string>& lines, std::string_view marker);

// These three need a violation with an observation.
const Observation& WrongObservation(const Counterexample& example);
std::string WrongQuery(const Counterexample& example);
// A statement that fails with kAssertFailure unless the wrong observation comes out right.
std::string AssertionOf(const Counterexample& example);
inline constexpr char kAssertFailure[] = "P0004";

}  // namespace pgresidue
