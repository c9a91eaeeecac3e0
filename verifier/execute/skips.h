#pragma once

#include "pgresidue/v1/evidence.pb.h"
#include "verifier/execute/site.h"

namespace pgresidue {

// Sets `evidence`'s skips and their method, from the behaviour of any server, with or without our
// gate. Uses up to `max_tables` tables.
void ProbeSkips(Site& site, int max_tables, v1::Evidence& evidence);

}  // namespace pgresidue
