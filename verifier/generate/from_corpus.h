#pragma once

#include "verifier/generate/space.h"

namespace pgresidue {

// A stretch of one of the corpus's files of this kind, after the definitions that it needs. Its
// tables are made temporary, and it is cut into transactions at random. `near` is as for
// Corpus::Excerpt(). It draws dice.
v1::Scenario BuildFromCorpus(std::string_view kind, bool global, const SearchSpace& space,
                             std::string_view near = "");

}  // namespace pgresidue
