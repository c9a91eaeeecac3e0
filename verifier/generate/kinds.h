#pragma once

#include "verifier/generate/generate.h"

namespace pgresidue {

struct Size {
  int tables = 0;  // In families, beside a few single tables.
  int steps = 0;
};

// What to generate.
struct Order {
  Size size;
  bool global = false;
  KindNames wanted;
  // Whether it has one session, many values, and only what the twin can follow.
  bool for_twin = false;
  bool replicated = false;
  // Whether it is a long row of changes, each surrounded by writes, savepoints and reads. New
  // sessions and tables are the larger cost of a short scenario.
  bool sweeps = false;
  // If it goes on from another scenario's steps: their kinds.
  KindNames inherited;
};

// The kinds that are on in one scenario. A random set is off, which brings up rare combinations,
// and keeps one bug from hiding the rest.
std::vector<const StepKind*> DrawKinds(const SearchSpace& space, const Order& order);

}  // namespace pgresidue
