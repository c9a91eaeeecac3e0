#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace pgresidue {

// One SQLite connection. Not thread-safe. A full disk is RESOURCE_EXHAUSTED, a damaged file
// DATA_LOSS, a write to a read-only one FAILED_PRECONDITION, and any other failure UNAVAILABLE.
class Database {
 public:
  // Bytes that need not be text.
  struct Blob {
    std::string_view bytes;
  };
  using Argument = std::variant<std::int64_t, std::string_view, Blob>;

  // A value of a result, in the member that fits its type. NULL is 0 and "".
  struct Cell {
    std::int64_t number = 0;
    std::string bytes;
  };
  using Row = std::vector<Cell>;
  using Rows = std::vector<Row>;

  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& file,
                                                        bool read_only = false);
  Database(const Database&) = delete;
  ~Database();

  // Runs one statement, which stays prepared.
  absl::StatusOr<Rows> Query(const std::string& sql, const std::vector<Argument>& arguments = {});
  absl::Status Execute(const std::string& sql, const std::vector<Argument>& arguments = {});
  // The first value of the result, or 0 if it has no row.
  absl::StatusOr<std::int64_t> Number(const std::string& sql,
                                      const std::vector<Argument>& arguments = {});
  // Runs any number of statements.
  absl::Status Script(const std::string& sql);

  // Commits what `body` wrote if it returns OK, and otherwise rolls it back.
  absl::Status Write(const std::function<absl::Status()>& body);
  // Lets `body` see one state of the database.
  absl::Status Read(const std::function<absl::Status()>& body);

 private:
  explicit Database(std::filesystem::path file) : file_(std::move(file)) {}
  absl::Status Transaction(const std::string& begin, const std::function<absl::Status()>& body);
  absl::Status LastError() const;

  std::filesystem::path file_;
  sqlite3* connection_ = nullptr;
  std::map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace pgresidue
