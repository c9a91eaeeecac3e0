#pragma once

namespace pgresidue {

inline constexpr const char* kVersion = "0.1.0";

}  // namespace pgresidue
