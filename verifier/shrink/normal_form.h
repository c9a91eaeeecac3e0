#pragma once

// Edits that bring the many forms of one bug nearer to each other. They are pure.

#include <optional>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// With names and connections numbered in the order in which they first appear.
v1::Scenario WithCanonicalNames(const v1::Scenario& scenario);

// A valid scenario up to the last step's transaction, followed by a read of that session's tables.
// Nothing if there is no such table.
std::optional<v1::Scenario> WithRowsChecked(const v1::Scenario& scenario);

}  // namespace pgresidue
