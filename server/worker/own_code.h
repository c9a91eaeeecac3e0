#pragma once

#include <string_view>

#include "pgresidue/v1/job.pb.h"

namespace pgresidue {

// The field by which a job brings SQL, settings or arguments beyond those of its subject; empty if
// there is none. Jobs are listed by what is harmless, so a new kind has such a field until it is
// added.
std::string_view FieldWithOwnCode(const v1::RunSpec& spec);

}  // namespace pgresidue
