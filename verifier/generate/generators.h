#pragma once

// Scenarios as RapidCheck generators. What draws with dice.h becomes one through rc::gen::exec.

#include <rapidcheck.h>

#include "verifier/generate/space.h"

namespace pgresidue {

// Scenarios of the size and sort that a search has at that number. `space` must outlive it.
rc::Gen<v1::Scenario> ScenariosAt(int64_t number, const SearchSpace& space);

// Those of any of the first numbers. They do not shrink: verifier/shrink does that.
inline rc::Gen<v1::Scenario> AnyScenario(const SearchSpace& space) {
  return rc::gen::noShrink(
      rc::gen::mapcat(rc::gen::resize(rc::kNominalSize, rc::gen::inRange<int64_t>(0, 400)),
                      [&space](int64_t number) { return ScenariosAt(number, space); }));
}

// The value that depends on the three numbers alone.
inline v1::Scenario Sample(const rc::Gen<v1::Scenario>& scenarios, uint64_t seed, int64_t number,
                           uint64_t stream) {
  const rc::Random random(rc::Random::Key{{seed, static_cast<uint64_t>(number), stream, 0}});
  return scenarios(random, rc::kNominalSize).value();
}

}  // namespace pgresidue
