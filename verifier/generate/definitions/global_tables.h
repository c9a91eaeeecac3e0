#pragma once

#include "verifier/generate/draft.h"

namespace pgresidue {

// Appends the definition of a global temporary table, perhaps with an index.
std::optional<v1::Table> DefineGlobalTable(Draft& draft);

}  // namespace pgresidue
