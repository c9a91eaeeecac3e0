#pragma once

#include "verifier/generate/builder.h"

namespace pgresidue {

// Appends a loop that creates `count` like tables, pgr_m7_1 and so on.
void CreateFamily(Builder& builder, int count, bool global);

// The family's pattern, pgr_m7_{i}, and the member's number; nothing for any other table.
std::optional<std::pair<std::string, int>> FamilyMember(std::string_view table);

// Tables of one family with consecutive numbers, which one loop can cover.
struct Members {
  std::string pattern;
  v1::Range numbers;
};

// The fewest loops that cover these members, given as numbers by pattern.
std::vector<Members> AsLoops(const std::map<std::string, std::set<int>>& families);

}  // namespace pgresidue
