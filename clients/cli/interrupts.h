#pragma once

namespace pgresidue::cli {

// Counts SIGINT, SIGTERM and SIGHUP instead of dying of them, and makes failed writes errors. The
// signal numbered `fatal` exits with code 3 at once; workers then stop and clean up by themselves.
// Under nohup, SIGHUP stays ignored.
void CountInterrupts(int fatal);

// How many have come. Thread-safe.
int Interrupts();

}  // namespace pgresidue::cli
