#pragma once

#include <map>
#include <string_view>

namespace pgresidue {

// The contents of patches/, by path below that folder, such as "faults/faults.tsv". They are
// compiled in so that the binary needs no checkout.
const std::map<std::string_view, std::string_view>& EmbeddedFiles();

}  // namespace pgresidue
