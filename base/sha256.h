#pragma once

#include <string>
#include <string_view>

namespace pgresidue {

// The digest in lower-case hexadecimal.
std::string Sha256(std::string_view bytes);

}  // namespace pgresidue
