#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "verifier/generate/builder.h"

namespace pgresidue {

// An index that a step created, and that the session still has.
// On stock, an SP-GiST index that has outgrown its root page is broken by the next truncation. So
// no scenario has one together with these kinds, or with any other large write.
inline constexpr std::array kPageFillers = {"bulk-insert", "many-pages", "index-upkeep",
                                            "consume-xids"};

bool MayHaveSpgist(const Builder& builder);

struct Index {
  std::string name;
  std::string table;
  const StepKind* kind = nullptr;  // Null for a primary key.
  // A condition that every row meets and that the index can search for; empty if there is none.
  std::string matches_all;
};

std::vector<Index> Indexes(const Builder& builder);

// Appends an index of a kind that is on, if there is one.
void AppendIndex(Builder& builder, const v1::Table& table);

}  // namespace pgresidue
