#pragma once

#include "verifier/repro/repro.h"

namespace pgresidue {

// Beyond this, a server with the default max_locks_per_transaction may run out of locks.
inline constexpr int kMostTablesWithDefaultLocks = 1000;

// What a repro needs beside its scenario to run on a server of this subject.
ReproContext ContextOf(const Counterexample& example, const v1::Subject& subject,
                       ScenarioServer& server);

}  // namespace pgresidue
