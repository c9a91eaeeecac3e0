#pragma once

#include "pgresidue/v1/evidence.pb.h"
#include "verifier/trial/trial.h"

namespace pgresidue {

// Sets `evidence`'s skips and their method, from the behaviour of any server, with or without our
// gate. Uses up to `max_tables` tables. Returns what the server did wrong meanwhile.
absl::StatusOr<std::vector<Counterexample>> ProbeSkips(Executor& executor, int max_tables,
                                                       v1::Evidence& evidence);

}  // namespace pgresidue
