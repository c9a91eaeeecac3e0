#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "base/status.h"
#include "postgres/client/connection.h"

namespace pgresidue {

class EdgeLog;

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

  // Stops a private cluster as a crash would, and starts it again on the same data.
  virtual absl::Status Restart() {
    return absl::UnimplementedError("a running server is not restarted");
  }

  // Restarts a private cluster, and starts a hot standby that follows it. The standby writes to
  // this server's log, and must not outlive it.
  virtual absl::StatusOr<std::unique_ptr<Server>> StartStandby() {
    return absl::UnimplementedError("a running server gets no standby");
  }

  // Null unless it was built to trace its edges.
  virtual EdgeLog* edges() { return nullptr; }

  // UNAVAILABLE with libpq's words.
  absl::StatusOr<std::unique_ptr<Connection>> Connect() const {
    std::unique_ptr<Connection> connection = NewConnection();
    RETURN_IF_ERROR(connection->Open(parameters()));
    return connection;
  }

  // The seam between scenarios and the outside world: a test gives one that fails a statement.
  virtual std::unique_ptr<Connection> NewConnection() const {
    return std::make_unique<Connection>();
  }
};

// Hands every call to another server, for a subclass to add to.
class ServerWrapper : public Server {
 public:
  explicit ServerWrapper(std::unique_ptr<Server> inner) : inner_(std::move(inner)) {}

  ConnectionParameters parameters() const override { return inner_->parameters(); }
  bool is_private() const override { return inner_->is_private(); }
  std::filesystem::path psql() const override { return inner_->psql(); }
  std::string TakeLog() override { return inner_->TakeLog(); }
  EdgeLog* edges() override { return inner_->edges(); }
  absl::Status Renew() override { return inner_->Renew(); }
  absl::Status Restart() override { return inner_->Restart(); }
  absl::StatusOr<std::unique_ptr<Server>> StartStandby() override { return inner_->StartStandby(); }
  std::unique_ptr<Connection> NewConnection() const override { return inner_->NewConnection(); }

 private:
  const std::unique_ptr<Server> inner_;
};

}  // namespace pgresidue
