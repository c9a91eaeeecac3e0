#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "base/status.h"

namespace pgresidue {

// libpq's connection parameters, by keyword.
using ConnectionParameters = std::map<std::string, std::string>;

// A running PostgreSQL server: a private cluster, which goes with this object, or one that we
// attached to. Belongs to the thread and process that made it.
class Server {
 public:
  virtual ~Server() = default;

  // Everything needed to connect. It may hold a password, so it is never shown or logged.
  virtual ConnectionParameters parameters() const = 0;

  // Whether the server is ours alone, with a superuser and a log.
  virtual bool is_private() const = 0;

  // A psql that can talk to it, or an empty path.
  virtual std::filesystem::path psql() const = 0;

  // What it has logged since the last call, at most the last 64 KB; cheap when that is nothing.
  // Always empty for an attached server.
  virtual std::string TakeLog() = 0;

  // Ends every process of a private cluster, also a hung or crashed one, and starts again from new
  // data. For an attached server, waits up to 30 s until it accepts connections.
  virtual absl::Status Renew() = 0;
};

}  // namespace pgresidue
