#pragma once

// Requests that start from earlier runs: `Run.earlier`.

#include "base/status.h"
#include "pgresidue/v1/run.pb.h"
#include "server/api/admission.h"
#include "server/store/store.h"

namespace pgresidue {

// The run with the findings and servers that it takes from earlier ones, and with no other notices
// than those that say what was chosen.
absl::StatusOr<v1::Run> WithEarlierRuns(const Caller& caller, v1::Run run, Store& store);

}  // namespace pgresidue
