#pragma once

#include "verifier/generate/builder.h"

namespace pgresidue {

// Appends the definition of a global temporary table, perhaps with an index.
std::optional<v1::Table> DefineGlobalTable(Builder& builder);

}  // namespace pgresidue
