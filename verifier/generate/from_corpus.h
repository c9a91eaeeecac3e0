#pragma once

#include "verifier/generate/builder.h"

namespace pgresidue {

// Appends a stretch of one of the corpus's files of this kind, after the definitions that it needs.
// Its tables are made temporary, and it is cut into transactions at random.
void AppendFromCorpus(Builder& builder, std::string_view kind);

}  // namespace pgresidue
