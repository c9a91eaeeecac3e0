#include "jobs/script/watch.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "base/text.h"
#include "jobs/script/inner_commits.h"
#include "jobs/script/relay.h"

namespace pgresidue {
namespace {

using Kind = ScriptViolation::Kind;

constexpr size_t kMostViolations = 20;

// Whatever the scripts have set for their database, these hold for the observer.
constexpr char kObserverOptions[] =
    "-c default_transaction_read_only=off -c statement_timeout=0 -c search_path=pg_catalog "
    "-c session_replication_role=replica -c session_preload_libraries=";

// Those of the temporary schema $0, native global ones, and the definitions of the extension $1.
// Each session has its own files of a native global table, which no other can find.
constexpr char kListTables[] =
    "SELECT concat_ws(chr(1), oid, relname, oid::regclass, relpersistence = 'u', "
    "relpersistence NOT IN ('t', 'u') OR pg_relation_size(oid) > 0) "
    "FROM pg_class WHERE relkind = 'r' AND CASE relpersistence WHEN 'p' THEN false "
    "WHEN 't' THEN relnamespace = $0 "
    "WHEN 'u' THEN relnamespace IN (SELECT extnamespace FROM pg_extension WHERE extname = $1) "
    "ELSE true END";

// A statement, and how many of that text had been sent with it.
using Sending = std::pair<std::string, int>;

// What the sessions' watchers have seen.
struct Record {
  struct Sighting {
    Kind kind;
    std::string subject;
    Sending last;
    Sending first;
  };

  std::mutex mutex;
  std::map<std::string, int> times_sent;
  std::vector<Sighting> sightings;
  int commits = 0;
  std::vector<Sending> unchecked;
};

class SessionWatcher final : public Relay::Listener {
 public:
  SessionWatcher(ConnectionParameters parameters, const WatchOptions& options, Record& record)
      : options_(options), record_(record) {
    const std::lock_guard lock(record_.mutex);
    parameters["options"] = kObserverOptions;
    is_observing_ = observer_.Open(std::move(parameters)).ok();
    AddChecksToProcedures();
  }

  std::string Rewrite(const std::string& sql) override {
    const std::optional<std::string> rewritten = DoWithInnerChecks(sql);
    if (!rewritten) return sql;
    const std::lock_guard lock(record_.mutex);
    return HasInnerCheck() ? *rewritten : sql;
  }

  bool KeepsNotice(std::string_view message) const override {
    return message.starts_with(kInnerCheckMark);
  }

  void Check(const Relay::Pause& pause) override {
    const std::lock_guard lock(record_.mutex);
    for (size_t i = 0; i < pause.statements.size(); ++i) {
      const std::string sql(absl::StripAsciiWhitespace(pause.statements[i]));
      last_ = {sql, ++record_.times_sent[sql]};
      if (i == 0) first_ = last_;
      if (i == pause.internal_error) Report(Kind::kInternalError, sql);
    }
    bool is_checked = TakeInnerChecks(pause.notices);
    const std::vector<Table*> tables = ListTables(pause);
    for (Table* table : tables) is_checked &= CheckTable(*table, pause);
    AddChecksToProcedures();
    if (!is_observing_ || !is_checked || (!tables.empty() && pause.passed_a_commit)) {
      record_.unchecked.push_back(last_);
    } else if (!tables.empty() && pause.committed) {
      ++record_.commits;
    }
  }

  void Leave(const Relay::Ask& ask, const std::function<void()>& end) override {
    const std::lock_guard lock(record_.mutex);
    // A failed transaction answers nothing.
    if (!FindSchema(ask) && ask("ROLLBACK")) FindSchema(ask);
    end();
    if (schema_ == "0") return;
    const std::vector<std::string> kinds = Observe(
        "SELECT DISTINCT (pg_identify_object(classid, objid, 0)).type FROM pg_depend "
        "WHERE refclassid = 'pg_namespace'::regclass AND refobjid = " +
        schema_ + " ORDER BY 1");
    first_ = last_;
    if (kinds.empty() || !Report(Kind::kLeftObjects, absl::StrJoin(kinds, ", "))) return;
    for (const std::string& name : Observe("SELECT " + schema_ + "::regnamespace"))
      Observe("DROP SCHEMA " + name + " CASCADE");
  }

 private:
  struct Table {
    std::string name;
    std::string sql_name;
    bool is_shared = false;
    bool may_have_rows = false;
    std::optional<bool> deletes_rows;
  };

  // After a failure, no commit of this session counts as checked.
  std::vector<std::string> Observe(const std::string& sql) {
    if (!is_observing_) return {};
    Reply reply = observer_.Query(sql);
    is_observing_ = reply.ok();
    return std::move(reply.rows);
  }

  bool FindSchema(const Relay::Ask& ask) {
    if (schema_ != "0") return true;
    const auto rows = ask("SELECT pg_catalog.pg_my_temp_schema()");
    if (rows) schema_ = rows->at(0);
    return rows.has_value();
  }

  // Those that must have no row now, or may.
  std::vector<Table*> ListTables(const Relay::Pause& pause) {
    if (schema_ == "0" &&
        !Observe("SELECT 1 FROM pg_class WHERE relpersistence = 't' LIMIT 1").empty()) {
      is_observing_ &= FindSchema(pause.ask);
    }
    std::vector<Table*> listed;
    for (const std::string& row :
         Observe(absl::Substitute(kListTables, schema_, SqlLiteral(options_.extension)))) {
      const std::vector<std::string> fields = absl::StrSplit(row, '\1');
      if (fields.size() != 5) continue;
      const auto [entry, is_new] = tables_.try_emplace(fields[0]);
      Table& table = entry->second;
      table = {fields[1], fields[2], fields[3] == "t", fields[4] == "t",
               is_new ? ActionOf(fields[1], pause) : table.deletes_rows};
      if (table.is_shared || table.deletes_rows != false) listed.push_back(&table);
    }
    return listed;
  }

  std::optional<bool> ActionOf(const std::string& name, const Relay::Pause& pause) const {
    const TableActions recent = TableActionsIn(absl::StrJoin(pause.statements, "\n;"));
    for (const TableActions* actions : {&recent, &options_.actions}) {
      if (actions->contains(name)) return actions->at(name);
    }
    return std::nullopt;
  }

  // False if it cannot be told whether the table is right.
  bool CheckTable(Table& table, const Relay::Pause& pause) {
    if (!table.may_have_rows) return true;
    const std::string truncate = "TRUNCATE ONLY " + table.sql_name + " CASCADE";
    if (table.is_shared) {
      if (!Observe("SELECT 1 FROM ONLY " + table.sql_name + " LIMIT 1").empty() &&
          Report(table.deletes_rows == true ? Kind::kKeptRows : Kind::kSharedRows, table.name)) {
        Observe(truncate);
      }
      return true;
    }
    const std::optional<bool> has_rows = HasRows(table, pause);
    if (has_rows != true) return has_rows.has_value();
    if (table.deletes_rows) {
      if (Report(Kind::kKeptRows, table.name)) pause.ask(truncate);
      return true;
    }
    // Its name was computed. Only a DELETE ROWS table loses rows by a mere commit.
    if (pause.is_chained || !pause.ask("SELECT FROM ONLY " + table.sql_name + " LIMIT 1"))
      return false;
    table.deletes_rows = HasRows(table, pause) == false;
    if (*table.deletes_rows) Report(Kind::kKeptRows, table.name);
    return true;
  }

  static std::optional<bool> HasRows(const Table& table, const Relay::Pause& pause) {
    const auto rows = pause.ask(absl::StrCat(
        pause.is_chained ? "SAVEPOINT pgresidue" : "BEGIN",
        "; SET LOCAL SESSION AUTHORIZATION DEFAULT; SET LOCAL ROLE NONE; SELECT 1 FROM ONLY ",
        table.sql_name, " LIMIT 1"));
    pause.ask(pause.is_chained ? "ROLLBACK TO pgresidue; RELEASE pgresidue" : "ROLLBACK");
    return rows ? std::optional(!rows->empty()) : std::nullopt;
  }

  bool HasInnerCheck() {
    if (std::exchange(has_inner_check_, true)) return is_observing_;
    std::set<std::string> repaired;
    for (const auto& [name, deletes_rows] : options_.actions) {
      if (Repairs(Kind::kKeptRows, name)) repaired.insert(name);
    }
    Observe(DefineInnerCheck(options_.actions, repaired));
    return is_observing_;
  }

  void AddChecksToProcedures() {
    for (const std::string& row : Observe(
             "SELECT p.oid || ' ' || prosrc FROM pg_proc p JOIN pg_language l ON l.oid = prolang "
             "WHERE p.oid >= 16384 AND lanname = 'plpgsql' AND prosrc ~* 'commit'")) {
      const std::pair<std::string, std::string> routine =
          absl::StrSplit(row, absl::MaxSplits(' ', 1));
      const std::optional<std::string> body = WithInnerChecks(routine.second);
      if (!body || !HasInnerCheck()) continue;
      Observe(absl::StrCat("UPDATE pg_proc SET prosrc = ", SqlLiteral(*body),
                           " WHERE oid = ", routine.first));
    }
  }

  // False if any was impossible.
  bool TakeInnerChecks(const std::vector<std::string>& notices) {
    bool were_possible = true;
    for (std::string_view notice : notices) {
      notice.remove_prefix(kInnerCheckMark.size());
      if (notice.starts_with(static_cast<char>(InnerCheck::kKeptRows))) {
        Report(Kind::kKeptRows, std::string(notice.substr(1)));
      } else if (notice.starts_with(static_cast<char>(InnerCheck::kDone))) {
        ++record_.commits;
      } else {
        were_possible = false;
      }
    }
    return were_possible;
  }

  bool Repairs(Kind kind, const std::string& subject) const {
    return options_.repairs_all_but != nullptr &&
           std::ranges::none_of(*options_.repairs_all_but, [&](const ScriptViolation& each) {
             return each.kind == kind && each.subject == subject;
           });
  }

  // Returns whether to repair it.
  bool Report(Kind kind, const std::string& subject) {
    std::vector<Record::Sighting>& sightings = record_.sightings;
    const auto is_like = [&](const Record::Sighting& each) { return each.kind == kind; };
    if (std::cmp_less(std::ranges::count_if(sightings, is_like), kMostViolations) &&
        std::ranges::none_of(sightings, [&](const Record::Sighting& each) {
          return is_like(each) && each.subject == subject;
        })) {
      sightings.push_back({kind, subject, last_, kind == Kind::kInternalError ? last_ : first_});
    }
    return Repairs(kind, subject);
  }

  const WatchOptions& options_;
  Record& record_;
  Connection observer_;
  bool is_observing_ = false;
  bool has_inner_check_ = false;
  std::string schema_ = "0";             // The OID of the session's temporary schema.
  std::map<std::string, Table> tables_;  // By OID.
  Sending first_;
  Sending last_;
};

size_t EntryOf(const Sending& sending, const Transcript& transcript) {
  size_t found = 0;
  for (size_t entry = 1, times = 0;
       entry < transcript.size() && std::cmp_less(times, sending.second); ++entry) {
    if (transcript[entry].sql != sending.first) continue;
    found = entry;
    ++times;
  }
  return found;
}

}  // namespace

std::string ScriptViolation::property() const {
  switch (kind) {
    case Kind::kKeptRows:
      return "empty-after-commit";
    case Kind::kSharedRows:
      return "session-isolation";
    case Kind::kLeftObjects:
      return "nothing-left-behind";
    case Kind::kInternalError:
      break;
  }
  return "same-outcome";
}

absl::StatusOr<Watch> PlayAndWatch(const Player& player, Server& server,
                                   const WatchOptions& options) {
  Record record;
  const ConnectionParameters parameters = server.parameters();
  ASSIGN_OR_RETURN(std::unique_ptr<Relay> relay,
                   Relay::Start(parameters.at("host"), [&](const std::string& database) {
                     ConnectionParameters own = parameters;
                     own["dbname"] = database;
                     return std::make_unique<SessionWatcher>(own, options, record);
                   }));
  Watch watch;
  ASSIGN_OR_RETURN(watch.playback, player.Play(server, options.timeout, options.connection_options,
                                               relay->folder()));
  relay.reset();
  // Only now have all its sessions ended.
  if (watch.playback.crash_log.empty()) {
    ASSIGN_OR_RETURN(watch.playback.crash_log, TakeCrashLog(server, /*lost_connection=*/false));
  }
  const Transcript& transcript = watch.playback.transcript;
  watch.commits = record.commits;
  for (const Record::Sighting& sighting : record.sightings) {
    watch.violations.push_back({sighting.kind, sighting.subject, EntryOf(sighting.last, transcript),
                                EntryOf(sighting.first, transcript)});
  }
  watch.unchecked = static_cast<int>(record.unchecked.size());
  if (watch.unchecked > 0) watch.first_unchecked = EntryOf(record.unchecked.front(), transcript);
  return watch;
}

}  // namespace pgresidue
