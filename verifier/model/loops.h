#pragma once

#include <string>
#include <string_view>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// Stands for the loop's number in a part's SQL and in the names of its effects.
inline constexpr std::string_view kLoopVariable = "{i}";

// `text` with the number in place of the loop variable.
std::string InRound(std::string_view text, int number);

// One round of a loop, as a part without a loop.
v1::Part Round(const v1::Part& part, int number);

// Calls `visit` with each round of the part, or with the part itself if it is not a loop.
template <class Visit>
void ForEachRound(const v1::Part& part, Visit visit) {
  if (!part.has_loop()) return visit(part);
  for (int i = 0; i < part.loop().count(); ++i) visit(Round(part, part.loop().first() + i));
}

}  // namespace pgresidue
