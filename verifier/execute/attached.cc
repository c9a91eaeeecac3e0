#include "verifier/execute/attached.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace pgresidue {
namespace {

constexpr int kMostTablesWhenShared = 100;
// Dropping a table also locks its types, indexes, TOAST table and constraints.
constexpr int kLocksPerTable = 10;
constexpr int kFewestTables = 30;

absl::StatusOr<int> Number(Connection& connection, const std::string& sql, std::string_view doing) {
  const Reply reply = connection.Query(sql);
  RETURN_IF_ERROR(Require(reply, doing));
  int number = 0;
  if (reply.rows.size() == 1 && absl::SimpleAtoi(reply.rows[0], &number)) return number;
  return absl::UnavailableError(absl::StrCat(doing, " gave no number"));
}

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

absl::Status RefuseTransactionPooler(const Server& server) {
  absl::Status pooled = absl::UnavailableError(
      "the connection goes through a pooler in transaction or statement mode, where a session's "
      "temporary tables do not stay with it; connect directly, or use session mode");
  const auto pid = [](Connection& connection) {
    return Number(connection, "SELECT pg_backend_pid()", "using two connections at once");
  };
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> one, server.Connect());
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> other, server.Connect());
  ASSIGN_OR_RETURN(const int first, pid(*one));
  // A pooler either lends the idle backend to the other client, or moves the first to another.
  for (int round = 0; round < 3; ++round) {
    const Reply begun = other->Query("BEGIN");
    if (begun.sqlstate == "08P01") return pooled;
    RETURN_IF_ERROR(Require(begun, "using two connections at once"));
    ASSIGN_OR_RETURN(const int others, pid(*other));
    const absl::StatusOr<int> again = others == first ? others : pid(*one);
    other->Query("ROLLBACK");
    RETURN_IF_ERROR(again.status());
    if (others == first || *again != first) return pooled;
  }
  // The role may be allowed few connections, so these must be gone before the next are opened.
  for (Connection* connection : {one.get(), other.get()})
    connection->Close(std::chrono::seconds(3));
  return absl::OkStatus();
}

absl::Status FitToServer(ScenarioServer& server, int jobs, SearchSpace& space,
                         v1::Evidence& evidence) {
  const int share = server.is_shared() ? 4 : 1;
  ASSIGN_OR_RETURN(const int locks,
                   Number(server.janitor(),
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
      Number(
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

absl::StatusOr<std::vector<std::string>> DropLeftovers(ScenarioServer& server) {
  Connection& janitor = server.janitor();
  const Reply prepared = janitor.Query(absl::Substitute(
      "SELECT gid FROM pg_prepared_xacts WHERE gid ~ '^pgresidue_[0-7][0-9a-f]{7}_x[0-9]+$$'"
      " AND owner = current_user AND database = current_database()"
      " AND NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = $0"
      " AND lpad(to_hex(objid::int8), 8, '0') = substr(gid, 11, 8))",
      ScenarioServer::kLockClass));
  RETURN_IF_ERROR(Require(prepared, "listing what runs left"));
  std::vector<std::string> removed = prepared.rows;
  for (const std::string& name : removed) {
    RETURN_IF_ERROR(Require(janitor.Query("ROLLBACK PREPARED '" + name + "'"), "ending " + name));
  }
  const Reply tables = janitor.Query(absl::Substitute(
      "SELECT c.oid::regclass FROM pg_class c"
      " WHERE relname ~ '^pgresidue_[0-7][0-9a-f]{7}_(t[0-9]+|m[0-9]+_[0-9]+|probe_global)$$'"
      " AND relkind = 'r' AND relpersistence <> 't' AND pg_get_userbyid(relowner) = current_user"
      " AND NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = $0"
      " AND lpad(to_hex(objid::int8), 8, '0') = substr(relname, 11, 8)) ORDER BY c.oid DESC",
      ScenarioServer::kLockClass));
  RETURN_IF_ERROR(Require(tables, "listing what runs left"));
  for (const std::string& table : tables.rows) {
    RETURN_IF_ERROR(Require(janitor.Query(absl::StrCat("DROP TABLE IF EXISTS ", table, " CASCADE")),
                            "dropping " + table));
  }
  removed.insert(removed.end(), tables.rows.begin(), tables.rows.end());
  return removed;
}

}  // namespace pgresidue
