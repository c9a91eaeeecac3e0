#pragma once

#include "verifier/generate/builder.h"

namespace pgresidue {

// A statement that waits up to 2 s until `remains`, a CASE of what is left, gives NULL, and
// otherwise raises kLeftBehindSqlstate with its text.
v1::Part AwaitNothingLeft(std::string_view kind, std::string_view remains);

}  // namespace pgresidue
