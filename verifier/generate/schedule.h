#pragma once

#include <vector>

#include "verifier/generate/generate.h"

namespace pgresidue {

// The scenarios of a seed, by number. The first few are an opening that has every kind which
// applies, so that even a short search runs them all; the rest are drawn freely. It depends on
// nothing but its arguments. Not thread-safe, because RapidCheck is not.
class Schedule {
 public:
  Schedule(uint64_t seed, SearchSpace space);

  v1::Scenario At(int64_t number) const;

  // The number of scenarios after which every kind has come up.
  int opening_size() const;
  // The kinds that apply: those with SQL of their own that the space lets the generator make.
  const KindNames& kinds() const { return kinds_; }

 private:
  KindNames Missing() const;
  // Makes up to `attempts` scenarios, and keeps the one that has most of the wished kinds, if any.
  void KeepBest(const Wish& wish, int attempts);

  uint64_t seed_;
  SearchSpace space_;
  std::vector<v1::Scenario> opening_;
  int unspaced_ = 0;  // The first of the opening, which follow each other directly.
  KindNames kinds_;
  int64_t attempts_ = 0;
};

}  // namespace pgresidue
