#pragma once

// Compiler flags that differ from file to file. Each is an expression for the variable PROFILE,
// which PostgreSQL's makefiles add to every command, and which make expands anew for each.

#include <string>
#include <vector>

#include "postgres/build/instrument.h"

namespace pgresidue {

// Optimizes only where a search spends its time, which halves the time of the build. The files that
// a patch has `changed` keep configure's flags, since some mistakes show only in optimized code.
std::string FlagsForSearches(const std::vector<std::string>& changed);

// Adds the counters and the tracing to their files, and gcov's library to what is linked.
// Unless it `optimizes` them, they keep the level that configure was given.
std::string InstrumentingFlags(const Instrumentation& instrumentation, bool optimizes);

}  // namespace pgresidue
