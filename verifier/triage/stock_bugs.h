#pragma once

#include <string_view>

#include "verifier/shrink/features.h"

namespace pgresidue {

// Words for the bug of PostgreSQL itself that a violation with these features shows; empty if it is
// none that we know. docs/stock-bugs.md has their repros.
std::string_view StockBugOf(const Violation& violation, const Features& features);

}  // namespace pgresidue
