#include "verifier/probe/limits.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "verifier/execute/attached.h"

namespace pgresidue {
namespace {

constexpr int kMostTablesWhenShared = 100;
// Dropping a table also locks its types, indexes, TOAST table and constraints.
constexpr int kLocksPerTable = 10;
constexpr int kFewestTables = 30;

// A pooler has limits of its own, which show only as a connection that is never served.
int ServedConnections(ScenarioServer& server, int wanted) {
  std::vector<std::unique_ptr<Connection>> held;
  while (std::ssize(held) < wanted) {
    auto connection = server.Connect();
    if (!connection.ok() || !(*connection)->Query("SELECT 1", std::chrono::seconds(3)).ok()) break;
    held.push_back(*std::move(connection));
  }
  for (const auto& connection : held) connection->Close(std::chrono::seconds(3));
  return static_cast<int>(held.size());
}

}  // namespace

absl::Status FitToServer(ScenarioServer& server, int jobs, SearchSpace& space,
                         v1::Evidence& evidence) {
  const int share = server.is_shared() ? 4 : 1;
  ASSIGN_OR_RETURN(
      const int locks,
      QueryNumber(server.janitor(),
                  "SELECT least(1e9, current_setting('max_locks_per_transaction')::int8 * "
                  "current_setting('max_connections')::int)::int",
                  "reading the server's limits"));
  const int tables = std::min(server.is_shared() ? kMostTablesWhenShared : space.max_tables,
                              std::max(kFewestTables, locks / kLocksPerTable / share / jobs));
  if (tables < space.max_tables) {
    space.max_tables = tables;
    (*evidence.mutable_ruled_out())[absl::StrCat("more than ", tables, " tables")] =
        server.is_shared() ? "the server may be shared (see --disposable)"
                           : "max_locks_per_transaction";
  }

  ASSIGN_OR_RETURN(
      const int free,
      QueryNumber(
          server.janitor(),
          "SELECT least(current_setting('max_connections')::int"
          " - current_setting('superuser_reserved_connections')::int"
          " - (SELECT sum(numbackends) FROM pg_stat_database),"
          " (SELECT rolconnlimit - (SELECT count(*) FROM pg_stat_activity WHERE usename = rolname)"
          "  FROM pg_roles WHERE rolname = session_user AND rolconnlimit >= 0 AND NOT rolsuper),"
          " (SELECT datconnlimit - pg_stat_get_db_numbackends(oid) FROM pg_database"
          "  WHERE datname = current_database() AND datconnlimit >= 0))",
          "counting the server's free connections"));
  // Each job has a janitor beside its scenario's sessions, and on a shared server a run leaves half
  // to others.
  const int wanted = jobs * (space.max_connections + 1);
  const int allowed = std::max(server.is_shared() ? free / 2 : free, 2 * jobs);
  const int sessions = ServedConnections(server, std::min(wanted, allowed)) / jobs - 1;
  if (sessions < 1) {
    return absl::UnavailableError(absl::Substitute(
        "the server or its pooler has too few free connections: $0 job(s) need $1 at once", jobs,
        2 * jobs + 1));
  }
  if (sessions < space.max_connections) {
    space.max_connections = sessions;
    (*evidence.mutable_ruled_out())[absl::StrCat("more than ", sessions, " sessions at once")] =
        "too few connections are free";
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
