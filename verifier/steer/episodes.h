#pragma once

// A scenario as a row of episodes: the steps from one settled step to the next. Every session is
// idle between two, so whole episodes can be left out, and the model refuses what that breaks.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "verifier/generate/builder.h"

namespace pgresidue {

using Names = std::set<std::string>;

struct Episode {
  int first = 0;  // The number of its first step in the scenario.
  std::vector<v1::Step> steps;
  // Those in its SQL, apart from its checks.
  Names names;
  // Whether it ends a session that was open before it. Later steps may rely on being alone.
  bool ends_session = false;
};

std::vector<Episode> EpisodesOf(const v1::Scenario& scenario);

// Adopts each episode that is valid and that names nothing which the left-out ones made.
// `whole` is the scenario that they came from. Whether the last one was adopted.
bool AdoptEpisodes(Builder& builder, const std::vector<Episode>& episodes,
                   const v1::Scenario& whole);

// The dialect of the scenario's global tables; null if it has none.
const Dialect* DialectOf(const v1::Scenario& scenario, const SearchSpace& space);

struct Remainder {
  v1::Scenario scenario;
  // Its steps from this one on have not been judged yet.
  int first_new = 0;
};

// What can still be judged of a scenario that went wrong at `step`: all but that step's episode,
// and those that use the table which came out wrong, if one did. Nothing if no later episode is
// left.
std::optional<Remainder> RemainderOf(const v1::Scenario& scenario, int step,
                                     const std::string& wrong_table, const SearchSpace& space);

}  // namespace pgresidue
