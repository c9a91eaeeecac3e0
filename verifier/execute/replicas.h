#pragma once

#include <memory>

#include "pgresidue/v1/scenario.pb.h"
#include "postgres/client/server.h"

namespace pgresidue {

// A hot standby and a logical subscriber of a private cluster, which publishes all its tables. The
// two permanent tables that they share are pgr_replicated (id int, note text) and one of our own.
class Replicas {
 public:
  // Restarts the primary, which must have no connection. Errors are the machine's.
  static absl::StatusOr<std::unique_ptr<Replicas>> Start(Server& primary);

  ConnectionParameters parameters(v1::Step::Server server) const;

  // Waits until the replica has all that the primary has committed. The reply has
  // kReplicaSqlstate if it never does, or if its rows are not the primary's.
  Reply CatchUp(v1::Step::Server server, Connection& primary, Patience patience);

  // Likewise if pg_dump fails on the primary, or its output has a temporary row or a local table.
  Reply Dump(Patience patience) const;

 private:
  explicit Replicas(Server& primary) : primary_(primary) {}

  Server& primary_;
  std::unique_ptr<Server> standby_;
};

}  // namespace pgresidue
