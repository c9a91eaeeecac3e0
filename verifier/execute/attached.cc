#include "verifier/execute/attached.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace pgresidue {

absl::StatusOr<int> QueryNumber(Connection& connection, const std::string& sql,
                                std::string_view doing) {
  const Reply reply = connection.Query(sql);
  RETURN_IF_ERROR(Require(reply, doing));
  int number = 0;
  if (reply.rows.size() == 1 && absl::SimpleAtoi(reply.rows[0], &number)) return number;
  return absl::UnavailableError(absl::StrCat(doing, " gave no number"));
}

absl::Status RefuseTransactionPooler(const Server& server) {
  absl::Status pooled = absl::UnavailableError(
      "the connection goes through a pooler in transaction or statement mode, where a session's "
      "temporary tables do not stay with it; connect directly, or use session mode");
  const auto pid = [](Connection& connection) {
    return QueryNumber(connection, "SELECT pg_backend_pid()", "using two connections at once");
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
  const Reply databases = janitor.Query(absl::Substitute(
      "SELECT datname FROM pg_database WHERE datname ~ '^pgresidue_[0-7][0-9a-f]{7}_database$$'"
      " AND pg_get_userbyid(datdba) = current_user"
      " AND NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = $0"
      " AND lpad(to_hex(objid::int8), 8, '0') = substr(datname, 11, 8))",
      ScenarioServer::kLockClass));
  RETURN_IF_ERROR(Require(databases, "listing what runs left"));
  for (const std::string& name : databases.rows) {
    RETURN_IF_ERROR(Require(janitor.Query("DROP DATABASE " + name), "dropping " + name));
    removed.push_back(name);
  }
  return removed;
}

}  // namespace pgresidue
