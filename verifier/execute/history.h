#pragma once

// What a server did with a scenario. Nothing here is a judgement.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "postgres/client/connection.h"
#include "postgres/cluster/edges.h"

namespace pgresidue {

// When something happened: in a step itself, as a session ended, as the tables that outlive the
// sessions were dropped, or with no statement of ours to blame.
enum class Moment { kStep, kSessionEnd, kTidying, kUnprompted };

struct Outcome {
  using End = Reply::End;

  End end = End::kAnswered;
  std::string sqlstate;  // Empty for success.
  std::string message;
  // For each read or measurement, the numbers that it returned, in ascending order.
  std::vector<std::vector<int64_t>> values;
  Moment moment = Moment::kStep;
  // Whether it waited for a lock of another of the scenario's sessions.
  bool waited = false;
  // The first WARNING; after the last step, also an error in the log that no session was told of.
  std::string warning;
  // The command tags and, if the step's rows are compared, those rows as Reply has them.
  std::vector<std::string> tags;
  std::vector<std::string> lines;
  // What an error that the step allows for has taken with it.
  enum class Loss : uint8_t { kNothing, kSession, kServer } loss = Loss::kNothing;

  bool ok() const { return end == End::kAnswered && sqlstate.empty(); }
};

struct ReachedEdge {
  Edge edge;
  int step = 0;  // The first that reached it.
};

struct History {
  // Shorter than the scenario if it was ended early.
  std::vector<Outcome> steps;
  // The steps in the order that they were sent, if a wait changed that.
  std::vector<int> order;
  // Whether the step after the last gave way in a deadlock.
  bool deadlocked = false;
  // What first went wrong after the last of those steps.
  std::optional<Outcome> aftermath;
  // How a server process died, such as "signal 11" or the failed assertion; empty if none did.
  std::string crash;
  // On a server that others use: whether the process that died may have been theirs.
  bool crash_may_be_foreign = false;
  // Whether the process that gave no answer was kept from running: stopped, or without a core.
  bool starved = false;
  // On a server that others use: whether tables could not be dropped.
  bool left_tables = false;
  // Only after a crash, a lost connection, no answer or a complaint in it.
  std::string server_log;
  std::vector<Notice> notices;
  // Empty unless the server traces its edges.
  std::vector<ReachedEdge> edges;
};

}  // namespace pgresidue
