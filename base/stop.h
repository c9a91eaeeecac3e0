#pragma once

// A process-wide request to stop. Whatever waits or loops for long polls it, at least every
// 100 ms, and then returns CANCELLED or what it has so far.

namespace pgresidue {

// Makes SIGINT, SIGTERM and SIGHUP request a stop, and ignores SIGPIPE.
void StopOnSignals();

// Both are safe in any thread and in signal handlers.
void RequestStop();
bool StopRequested();

}  // namespace pgresidue
