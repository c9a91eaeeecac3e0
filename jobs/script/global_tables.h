#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "jobs/script/player.h"

namespace pgresidue {

// How a server takes a script's global temporary tables.
struct GlobalSupport {
  // What the script's sessions need among their connection options.
  std::string connection_options;
  // Whether a table that is asked for in the script's words is then seen by a second session.
  bool is_global = false;
};

// Tries it, with a table of its own that it drops again. `player` is the script's.
absl::StatusOr<GlobalSupport> ProbeGlobalSupport(Server& server, Player::Options player);

}  // namespace pgresidue
