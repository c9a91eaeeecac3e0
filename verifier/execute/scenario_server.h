#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "pgresidue/v1/scenario.pb.h"
#include "pgresidue/v1/target.pb.h"
#include "postgres/client/connection.h"
#include "postgres/cluster/provision.h"
#include "verifier/execute/replicas.h"
#include "verifier/statements/catalog.h"

namespace pgresidue {

// A running server as scenarios use it: how its sessions start, what our objects are called there,
// and how to tell and get over a crash. For one thread.
//
// On a server that is not ours, "pgr_" in every name becomes "pgresidue_KEY_", so that no statement
// can reach a table of the user's, and this holds the advisory lock (kLockClass, KEY), so that
// `cleanup` can tell its tables from those of a killed run.
class ScenarioServer final : public ServerWrapper {
 public:
  static constexpr int kLockClass = 0x70677273;

  // `subject` must outlive the server. UNAVAILABLE behind a transaction pooler.
  static absl::StatusOr<std::unique_ptr<ScenarioServer>> Open(const Side& side,
                                                              const v1::Subject& subject);

  // Whether others may depend on the server, so that it must be spared load and crashes.
  bool is_shared() const { return access() == Access::kShared; }
  // What may be done to it. This follows from the server alone, whatever its role in the run.
  Access access() const {
    if (is_private()) return Access::kPrivate;
    return subject_.disposable() ? Access::kDisposable : Access::kShared;
  }
  // The profile's extension that the database has created, or null.
  const ShippedExtension* extension() const { return extension_; }

  // The statements that start a session, as a repro shows them.
  std::vector<std::string> Prelude(bool loads_extension) const;
  // Opens and starts a session. INVALID_ARGUMENT if the user's SQL fails.
  absl::StatusOr<std::unique_ptr<Connection>> OpenSession(bool loads_extension);
  // Runs the prelude, which DISCARD ALL undoes, up to the first statement that fails.
  Reply StartSession(Connection& connection, bool loads_extension, Patience patience);
  // A session that stays open between scenarios, and has no temporary table.
  Connection& janitor() { return *janitor_; }

  // Makes a database like the usual one, and has new sessions connect to it until it is left.
  absl::Status EnterOwnDatabase();
  // Also drops one that a repro has made. All its sessions must have ended.
  Reply LeaveOwnDatabase();
  ConnectionParameters parameters() const override;

  // Gives a private cluster replicas, or new data without them. They stay from one scenario to the
  // next.
  absl::Status SetReplicated(bool replicated);
  // Null if it has none.
  Replicas* replicas() { return replicas_.get(); }

  std::string ToServerNames(std::string_view sql) const;
  std::string FromServerNames(std::string_view text) const;

  // Whether this backend, whose socket has closed, exited in good order.
  bool ExitedCleanly(int pid);
  // After a lost connection: how a server process died, or nothing if there is no sign that one
  // did. Appends the server's log to `log`.
  std::string AwaitCrash(std::string& log);
  // Gives a private cluster new data; waits for any other server to come back.
  absl::Status Recover();
  absl::Status Restart() override;
  // The same, on a server where tables could not be dropped: takes a new key, so that they are out
  // of the way and `cleanup` may have them.
  absl::Status Abandon();
  // Ends the transactions that scenarios have prepared, which a right server refuses to. They
  // would keep their locks, and the session that prepared them could never end.
  Reply RollBackPrepared();

 private:
  ScenarioServer(std::unique_ptr<Server> server, const v1::Subject& subject);
  void DrawKey();
  absl::Status OpenJanitor();
  void AddFixtures();

  const v1::Subject& subject_;
  int key_ = 0;
  std::string prefix_;
  bool in_own_database_ = false;
  bool copies_files_ = true;  // Until the server proves too old to be told how.
  std::unique_ptr<Replicas> replicas_;
  std::unique_ptr<Connection> janitor_;
  const ShippedExtension* extension_ = nullptr;
};

// Why a server of this access must not get such steps; empty if it may.
std::string WhyForbidden(const StepKind& kind, Access access);
std::string WhyForbidden(const v1::Scenario& scenario, Access access);

// UNAVAILABLE, saying what was being done, unless the reply is a success. CANCELLED after a stop
// request.
absl::Status Require(const Reply& reply, std::string_view doing);

// The first profile's extension among the names that the SQL returns, or null.
absl::StatusOr<const ShippedExtension*> FindExtension(Connection& connection,
                                                      const std::string& sql);

}  // namespace pgresidue
