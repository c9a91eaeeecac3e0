#include "verifier/execute/replicas.h"

#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/tools.h"
#include "verifier/model/prediction.h"

namespace pgresidue {
namespace {

constexpr char kSubscriberDatabase[] = "pgr_subscriber";
constexpr char kSharedTables[] =
    "CREATE TABLE pgr_replicated (id int, note text); ALTER TABLE pgr_replicated REPLICA IDENTITY "
    "FULL; "
    "CREATE TABLE pgr_clock (tick int8 PRIMARY KEY); INSERT INTO pgr_clock VALUES (0)";
constexpr char kState[] =
    "SELECT tick || ' ' || (SELECT count(*) || ' ' || coalesce(sum(hashtext(r::text)), 0) FROM "
    "pgr_replicated r) "
    "FROM pgr_clock";

Reply Disagreement(std::string words) {
  return {.sqlstate = kReplicaSqlstate, .message = std::move(words)};
}

std::string Conninfo(const ConnectionParameters& parameters) {
  return absl::StrCat("host='", parameters.at("host"), "' port=", parameters.at("port"),
                      " user=postgres dbname=postgres");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Replicas>> Replicas::Start(Server& primary) {
  std::unique_ptr<Replicas> replicas(new Replicas(primary));
  const auto run = [&](v1::Step::Server server, const std::string& sql) {
    const absl::Status status = ExecuteSql(replicas->parameters(server), sql);
    return status.ok() || absl::IsCancelled(status)
               ? status
               : absl::UnavailableError(
                     absl::StrCat("setting up replication failed: ", status.message()));
  };
  constexpr auto kPrimary = v1::Step::SERVER_UNSPECIFIED;
  RETURN_IF_ERROR(run(kPrimary, "ALTER SYSTEM SET wal_level = logical"));
  RETURN_IF_ERROR(run(kPrimary, kSharedTables));
  RETURN_IF_ERROR(
      run(kPrimary, absl::StrCat("CREATE DATABASE ", kSubscriberDatabase, " TEMPLATE postgres")));
  RETURN_IF_ERROR(run(kPrimary, "CREATE PUBLICATION pgr_all FOR ALL TABLES"));
  ASSIGN_OR_RETURN(replicas->standby_, primary.StartStandby());
  // A subscription in the publisher's own cluster cannot make its slot by itself.
  RETURN_IF_ERROR(
      run(kPrimary, "SELECT pg_create_logical_replication_slot('pgr_all', 'pgoutput')"));
  RETURN_IF_ERROR(
      run(v1::Step::SERVER_SUBSCRIBER,
          absl::StrCat("CREATE SUBSCRIPTION pgr_all CONNECTION ",
                       SqlLiteral(Conninfo(primary.parameters())),
                       " PUBLICATION pgr_all WITH (create_slot = false, copy_data = false)")));
  primary.TakeLog();
  return replicas;
}

ConnectionParameters Replicas::parameters(v1::Step::Server server) const {
  if (server == v1::Step::SERVER_STANDBY) return standby_->parameters();
  ConnectionParameters parameters = primary_.parameters();
  if (server == v1::Step::SERVER_SUBSCRIBER) parameters["dbname"] = kSubscriberDatabase;
  return parameters;
}

Reply Replicas::CatchUp(v1::Step::Server server, Connection& primary, Patience patience) {
  // The commit flushes all the WAL before it, also that of transactions which are still open.
  Reply ours = primary.Query(
      absl::StrCat("SET LOCAL synchronous_commit = local; UPDATE pgr_clock SET tick = tick + 1; ",
                   kState),
      patience);
  if (!ours.ok()) return ours;
  const std::string tick = ours.rows.at(0).substr(0, ours.rows[0].find(' ') + 1);
  const char* const name = server == v1::Step::SERVER_STANDBY ? "the standby" : "the subscriber";
  Connection replica;
  if (const absl::Status opened = replica.Open(parameters(server)); !opened.ok())
    return {.end = Reply::End::kConnectionLost, .message = std::string(opened.message())};
  for (const auto end = std::chrono::steady_clock::now() + patience;
       std::chrono::steady_clock::now() < end && !StopRequested();) {
    Reply theirs = replica.Query(kState, patience);
    if (!theirs.ok() || theirs.rows == ours.rows) return theirs;
    if (theirs.rows.at(0).starts_with(tick))
      return Disagreement(absl::StrCat(name, " has other rows than the primary"));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return Disagreement(absl::StrCat(name, " does not keep up"));
}

Reply Replicas::Dump(Patience patience) const {
  const absl::StatusOr<ProcessResult> dump = RunProcess(
      {{primary_.psql().parent_path() / "pg_dump", "--inserts",
        "--exclude-table-data=pgr_replicated", "--dbname=" + Conninfo(primary_.parameters())},
       CleanEnvironment()},
      {.timeout = patience, .separate_errors = true});
  if (!dump.ok() || dump->timed_out) return {.end = Reply::End::kNoAnswer};
  if (dump->exit_code != 0) return Disagreement("pg_dump failed: " + LastLines(dump->errors, 3));
  for (const std::string_view line : absl::StrSplit(dump->output, '\n')) {
    const std::string_view table = line.substr(0, line.find_first_of("(V"));
    if (line.starts_with("INSERT INTO ") && absl::StrContains(table, ".pgr_t"))
      return Disagreement("pg_dump's output has a temporary row");
    if (line.starts_with("CREATE TABLE pg_temp"))
      return Disagreement("pg_dump's output has a local table");
  }
  return {};
}

}  // namespace pgresidue
