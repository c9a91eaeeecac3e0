#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "verifier/check/check.h"

namespace pgresidue {

// How the rows that a read returned differ from the model's.
enum class RowFault {
  kForeign,   // Another session wrote it.
  kLeftOver,  // A commit should have deleted it.
  kLost,      // It is missing.
  kStray,     // It was deleted, rolled back, never written, or returned twice.
};

// The step's first read with such a row. The summary is "TABLE `complaint`: expected ..., saw ...".
std::optional<Violation> FindRowFault(const StepTrial& trial, RowFault fault,
                                      std::string_view complaint);

int CountReads(const StepTrial& trial);

// Whether each of the step's reads returned the rows that the model has.
bool ReadsAreRight(const StepTrial& trial);

// What the step returned for one observation; null if the step did not succeed.
const std::vector<int64_t>* ValuesOf(const StepTrial& trial, int observation);

// For the properties that a scenario's own SQL checks.
int CountParts(const StepTrial& trial, const std::set<std::string_view>& kinds);

}  // namespace pgresidue
