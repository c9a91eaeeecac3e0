#include "jobs/script/watch.h"

#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "jobs/script/purpose.h"
#include "jobs/script/relay.h"

namespace pgresidue {
namespace {

constexpr size_t kMostResidues = 20;

// Each session has its own files of a native global table, which no other can find.
constexpr char kListTables[] =
    "SELECT concat_ws(chr(1), oid, relname, oid::regclass, relpersistence <> 't' OR "
    "pg_relation_size(oid) > 0) "
    "FROM pg_class WHERE relkind = 'r' AND relpersistence NOT IN ('p', 'u')";

// What the sessions' watchers have seen.
struct Record {
  struct Sighting {
    std::string table;
    std::string statement;
    int times_sent = 0;
  };

  std::mutex mutex;
  std::map<std::string, int> times_sent;
  std::vector<Sighting> sightings;
  int commits = 0;
};

class SessionWatcher {
 public:
  SessionWatcher(ConnectionParameters parameters, std::string_view definitions, Record& record)
      : parameters_(std::move(parameters)), definitions_(definitions), record_(record) {}

  void Check(const Relay::Pause& pause) {
    const std::lock_guard lock(record_.mutex);
    for (const std::string& sql : pause.statements)
      ++record_.times_sent[last_ = absl::StripAsciiWhitespace(sql)];
    if (!std::exchange(has_opened_, true)) observer_.Open(parameters_).IgnoreError();
    bool has_table = false;
    std::vector<Table*> undecided;
    for (const std::string& row : observer_.Query(kListTables).rows) {
      const std::vector<std::string> fields = absl::StrSplit(row, '\1');
      if (fields.size() != 4) continue;
      const auto [entry, is_new] = tables_.try_emplace(fields[0]);
      Table& table = entry->second;
      table.name = fields[1];
      table.sql_name = fields[2];
      if (is_new) table.deletes_rows = ActionOf(table.name, pause);
      if (table.deletes_rows == false) continue;
      has_table = true;
      if (fields[3] != "t" || HasRows(table, pause) != true) continue;
      table.deletes_rows ? Report(table) : undecided.push_back(&table);
    }
    if (has_table && pause.committed) ++record_.commits;
    Decide(undecided, pause);
  }

 private:
  struct Table {
    std::string name;
    std::string sql_name;
    std::optional<bool> deletes_rows;
  };

  std::optional<bool> ActionOf(const std::string& name, const Relay::Pause& pause) {
    if (const auto action = DeletesRowsIn(absl::StrJoin(pause.statements, "\n;"), name))
      return action;
    const Reply functions = observer_.Query("SELECT prosrc FROM pg_proc WHERE oid >= 16384");
    return DeletesRowsIn(absl::StrCat(definitions_, "\n;", absl::StrJoin(functions.rows, "\n;")),
                         name);
  }

  static std::optional<bool> HasRows(const Table& table, const Relay::Pause& pause) {
    const auto rows =
        pause.ask(absl::StrCat("BEGIN; SELECT 1 FROM ONLY ", table.sql_name, " LIMIT 1"));
    pause.ask("ROLLBACK");
    return rows ? std::optional(!rows->empty()) : std::nullopt;
  }

  // For a table whose name was computed: only a DELETE ROWS table loses rows by a mere commit.
  void Decide(const std::vector<Table*>& tables, const Relay::Pause& pause) {
    for (Table* table : tables)
      pause.ask(absl::StrCat("SELECT FROM ONLY ", table->sql_name, " LIMIT 1"));
    for (Table* table : tables) {
      if (HasRows(*table, pause) == false) Report(*table);
      table->deletes_rows = false;
    }
  }

  void Report(Table& table) {
    if (record_.sightings.size() < kMostResidues)
      record_.sightings.push_back({table.name, last_, record_.times_sent[last_]});
    table.deletes_rows = false;
  }

  const ConnectionParameters parameters_;
  const std::string_view definitions_;
  Record& record_;
  Connection observer_;
  bool has_opened_ = false;
  std::map<std::string, Table> tables_;  // By OID.
  std::string last_;
};

size_t EntryOf(const Record::Sighting& sighting, const Transcript& transcript) {
  size_t found = 0;
  for (size_t entry = 1, times = 0;
       entry < transcript.size() && std::cmp_less(times, sighting.times_sent); ++entry) {
    if (transcript[entry].sql != sighting.statement) continue;
    found = entry;
    ++times;
  }
  return found;
}

}  // namespace

absl::StatusOr<Watch> PlayAndWatch(const Player& player, Server& server,
                                   std::chrono::milliseconds timeout,
                                   std::string_view connection_options,
                                   std::string_view definitions) {
  Record record;
  const ConnectionParameters parameters = server.parameters();
  ASSIGN_OR_RETURN(std::unique_ptr<Relay> relay,
                   Relay::Start(parameters.at("host"), [&](const std::string& database) {
                     ConnectionParameters own = parameters;
                     own["dbname"] = database;
                     const auto watcher =
                         std::make_shared<SessionWatcher>(own, definitions, record);
                     return [watcher](const Relay::Pause& pause) { watcher->Check(pause); };
                   }));
  Watch watch;
  ASSIGN_OR_RETURN(watch.playback,
                   player.Play(server, timeout, connection_options, relay->folder()));
  relay.reset();
  watch.commits = record.commits;
  for (const Record::Sighting& sighting : record.sightings) {
    watch.residues.push_back({sighting.table, EntryOf(sighting, watch.playback.transcript)});
  }
  return watch;
}

}  // namespace pgresidue
