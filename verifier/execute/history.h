#pragma once

// What a server did with a scenario. Nothing here is a judgement.

#include <cstdint>
#include <string>
#include <vector>

namespace pgresidue {

struct Outcome {
  enum class End { kAnswered, kConnectionLost, kNoAnswer };

  End end = End::kAnswered;
  std::string sqlstate;  // Empty for success.
  std::string message;
  // For each read or measurement, the numbers that it returned, in ascending order.
  std::vector<std::vector<int64_t>> values;
  // Whether this is trouble that came as a session ended.
  bool at_session_end = false;
};

// One report of the bloom gate's developer setting.
struct TracedCommit {
  int listed = 0;
  int skipped = 0;
  // Zero unless the filter was consulted.
  int bits = 0;
  int hashes = 0;
  int held = 0;
  int false_positives = 0;
  int other_tables = 0;
};

struct History {
  // Shorter than the scenario if a step did not end as predicted. Trouble while the sessions were
  // closing is the outcome of the last step.
  std::vector<Outcome> steps;
  // How a server process died, such as "signal 11" or the failed assertion; empty if none did.
  std::string crash;
  // Only after a lost connection or no answer.
  std::string server_log;
  std::vector<TracedCommit> traced;
};

}  // namespace pgresidue
