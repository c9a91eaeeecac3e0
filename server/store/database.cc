#include "server/store/database.h"

#include <sqlite3.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace pgresidue {
namespace {

constexpr int kBusyMilliseconds = 30'000;

int Bind(sqlite3_stmt* statement, int index, const Database::Argument& argument) {
  // SQLite takes a null pointer for NULL.
  const auto data = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  if (const auto* text = std::get_if<std::string_view>(&argument)) {
    return sqlite3_bind_text64(statement, index, data(*text), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Database::Blob>(&argument)) {
    return sqlite3_bind_blob64(statement, index, data(blob->bytes), blob->bytes.size(),
                               SQLITE_STATIC);
  }
  return sqlite3_bind_int64(statement, index, std::get<std::int64_t>(argument));
}

Database::Row ReadRow(sqlite3_stmt* statement) {
  Database::Row row;
  for (int column = 0; column < sqlite3_column_count(statement); ++column) {
    Database::Cell& cell = row.emplace_back();
    if (sqlite3_column_type(statement, column) == SQLITE_INTEGER) {
      cell.number = sqlite3_column_int64(statement, column);
    } else if (const void* bytes = sqlite3_column_blob(statement, column)) {
      cell.bytes.assign(static_cast<const char*>(bytes), sqlite3_column_bytes(statement, column));
    }
  }
  return row;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& file,
                                                         bool read_only) {
  std::unique_ptr<Database> database(new Database(file));
  std::string name = file;
  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  if (read_only) {
    // Without a log, nobody is writing, and SQLite must not try to create one.
    std::error_code ignored;
    name =
        absl::StrCat("file:", absl::StrReplaceAll(name, {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}}),
                     std::filesystem::exists(name + "-wal", ignored) ? "" : "?immutable=1");
    flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;
  }
  if (sqlite3_open_v2(name.c_str(), &database->connection_, flags | SQLITE_OPEN_NOMUTEX, nullptr) !=
      SQLITE_OK) {
    return database->LastError();
  }
  sqlite3_busy_timeout(database->connection_, kBusyMilliseconds);
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::StatusOr<Database::Rows> Database::Query(const std::string& sql,
                                               const std::vector<Argument>& arguments) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr &&
      sqlite3_prepare_v2(connection_, sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    return LastError();
  }
  const absl::Cleanup reset = [statement] {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  };
  int index = 0;
  for (const Argument& argument : arguments) {
    if (Bind(statement, ++index, argument) != SQLITE_OK) return LastError();
  }
  Rows rows;
  int outcome = SQLITE_OK;
  while ((outcome = sqlite3_step(statement)) == SQLITE_ROW) rows.push_back(ReadRow(statement));
  if (outcome != SQLITE_DONE) return LastError();
  return rows;
}

absl::Status Database::Execute(const std::string& sql, const std::vector<Argument>& arguments) {
  return Query(sql, arguments).status();
}

absl::StatusOr<std::int64_t> Database::Number(const std::string& sql,
                                              const std::vector<Argument>& arguments) {
  ASSIGN_OR_RETURN(const Rows rows, Query(sql, arguments));
  return rows.empty() ? 0 : rows[0][0].number;
}

absl::Status Database::Script(const std::string& sql) {
  if (sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    return LastError();
  }
  return absl::OkStatus();
}

absl::Status Database::Write(const std::function<absl::Status()>& body) {
  return Transaction("BEGIN IMMEDIATE", body);
}

absl::Status Database::Read(const std::function<absl::Status()>& body) {
  return Transaction("BEGIN", body);
}

absl::Status Database::Transaction(const std::string& begin,
                                   const std::function<absl::Status()>& body) {
  RETURN_IF_ERROR(Execute(begin));
  absl::Status status = body();
  if (status.ok()) status = Execute("COMMIT");
  // After some errors SQLite has rolled back by itself.
  if (sqlite3_get_autocommit(connection_) == 0) Execute("ROLLBACK").IgnoreError();
  return status;
}

absl::Status Database::LastError() const {
  const std::string message =
      absl::StrCat("the store ", file_.string(), ": ", sqlite3_errmsg(connection_));
  switch (sqlite3_errcode(connection_)) {
    case SQLITE_FULL:
      return absl::ResourceExhaustedError(message);
    case SQLITE_READONLY:
      return absl::FailedPreconditionError(
          absl::StrCat("the store ", file_.string(), " is read-only; see --state-dir"));
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return absl::DataLossError(message);
    default:
      return absl::UnavailableError(message);
  }
}

}  // namespace pgresidue
