#pragma once

#include "verifier/probe/prober.h"

namespace pgresidue {

// A server may rightly empty a table and keep some of its pages. This is the most that one relation
// was seen to keep after plain commits: 0 if that is nothing, or if it grows with each commit.
absl::StatusOr<int64_t> ProbeKeptStorage(Prober& prober, bool has_keys);

}  // namespace pgresidue
