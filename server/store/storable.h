#pragma once

#include "server/store/store.h"

namespace pgresidue {

// The run without its secrets, and with the contents of its files set apart as its job.
NewRun Storable(v1::Run run);

}  // namespace pgresidue
