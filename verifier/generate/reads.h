#pragma once

#include "verifier/generate/builder.h"

namespace pgresidue {

// Appends one statement that reads the tables that hold rows or were written since their last
// check, and perhaps measures them; with `everything`, also the session's other tables, apart from
// large families.
//
// It is one statement because looking heals: reading a table makes even a faulty gate truncate it
// when the check commits. That commit also clears the gate's record of the check, which a
// rolled-back check would leave to hide the next missed access.
void AppendCheck(Builder& builder, bool everything);

// In each session: a step of the kind `last_write` if that is on, a commit, and every check.
void AppendEnding(Builder& builder, std::string_view last_write = "");

}  // namespace pgresidue
