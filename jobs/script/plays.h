#pragma once

#include "jobs/script/global_tables.h"
#include "jobs/script/player.h"
#include "pgresidue/v1/job.pb.h"

namespace pgresidue {

// What the servers made of a workload. Without a baseline, `expected` is the same as `seen`.
struct Plays {
  Scripts scripts;
  bool has_baseline = false;
  GlobalSupport baseline_globals;
  GlobalSupport target_globals;
  Playback expected;
  Playback seen;
  Noise noise;

  // The file, line and statement of an entry, for a message.
  std::string Place(const Transcript& transcript, std::size_t index) const;

  // Whether a statement that ran asked for a global table.
  bool HasGlobalTables() const;
};

// INVALID_ARGUMENT if the workload is empty, past a limit or not text.
absl::StatusOr<Scripts> DecodeScripts(const v1::Workload& workload);

// The start of the text, with one space for each run of white space.
std::string OneLine(std::string_view text, std::size_t limit);

// Without the script's name and line numbers, which psql puts before each message.
std::string WithoutPlaces(std::string output);

}  // namespace pgresidue
