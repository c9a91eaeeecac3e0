#pragma once

// Small mistakes in C, and one text that can make any of them. Pure.

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace pgresidue {

// The variable of the environment whose number selects a mistake.
inline constexpr char kMistakeVariable[] = "PGRESIDUE_MUTANT";

struct Mistake {
  struct Insertion {
    size_t at = 0;
    std::string text;  // "@" stands for whether the mistake is selected.
  };

  std::string_view kind;
  // The lines that it is in, from 1.
  int first_line = 0;
  int last_line = 0;
  std::string diff;
  std::vector<Insertion> insertions;
  // What selects it; the caller's to set, above 0.
  int number = 0;
};

// In the order of the text: those in statements that have one of `lines`.
std::vector<Mistake> MistakesIn(std::string_view path, std::string_view text,
                                const std::set<int>& lines);

// A text that does what the original does unless one of these is selected. Lines keep their
// numbers.
std::string WithSwitches(std::string_view text, const std::vector<Mistake>& mistakes);

}  // namespace pgresidue
