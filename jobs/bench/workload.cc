#include "jobs/bench/workload.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "re2/re2.h"

namespace pgresidue::bench {
namespace {

// An expression for any text, in which neither pgbench nor the server can find syntax.
std::string Opaque(std::string_view text) {
  return absl::StrCat("convert_from(decode('", absl::BytesToHexString(text), "', 'hex'), 'UTF8')");
}

std::string Block(std::string_view statements) {
  return absl::StrCat("DO $$ BEGIN ", statements, " END $$");
}

// Runs a statement for a range of tables; "%s" in it stands for the table's number.
std::string ForTables(std::string_view first, std::string_view last, std::string_view statement) {
  return Block(absl::StrCat("FOR i IN ", first, " .. ", last, " LOOP EXECUTE format('", statement,
                            "', i); END LOOP;"));
}

std::string ForBatch(int tables, std::string_view statement) {
  return ForTables(":argument", absl::StrCat("least(:argument + ", kBatch - 1, ", ", tables, ")"),
                   statement);
}

std::string Transaction(const Workload& workload, const std::string& prefix) {
  if (workload.name == kScriptWorkload) return workload.transaction;
  if (workload.tables == 0) return "SELECT 1";
  if (workload.name == "read-one") return absl::StrCat("SELECT id FROM ", prefix, 1);
  const char* count = workload.distinct_keys ? "\\set key :key + 1\n" : "";
  const char* values = workload.distinct_keys ? " VALUES (:key)" : " VALUES (1)";
  if (workload.name == "insert-one") return absl::StrCat(count, "INSERT INTO ", prefix, 1, values);
  // One round trip, so that the client's share does not grow with the tables.
  return count + ForTables("1", absl::StrCat(workload.touched),
                           absl::StrCat("INSERT INTO ", prefix, "%s", values));
}

std::string CreateTable(const Workload& workload, const std::string& name) {
  return absl::StrCat("CREATE ", workload.global_prefix.empty() ? "" : "GLOBAL ",
                      "TEMPORARY TABLE ", name, " (id int", workload.indexes ? " PRIMARY KEY" : "",
                      ") ON COMMIT ", workload.preserves_rows ? "PRESERVE" : "DELETE", " ROWS");
}

}  // namespace

absl::StatusOr<std::string> TransactionOf(std::string_view bytes) {
  if (bytes.size() > 64 << 10)
    return absl::InvalidArgumentError("it is longer than the limit of 64 KB");
  ASSIGN_OR_RETURN(std::string text, DecodeText(bytes));
  text = WithUnixLineEnds(text);
  if (!RE2::PartialMatch(text, RE2(R"((?m)^\s*[\w(])", RE2::Latin1)))
    return absl::InvalidArgumentError("it has no SQL");
  if (RE2::PartialMatch(text, RE2(R"(pgresidue_order|\x00)", RE2::Latin1)))
    return absl::InvalidArgumentError("it is not a pgbench script");
  // It may end in a comment or a backslash command.
  return text + "\n";
}

std::string SqlForReaders(const Workload& workload) {
  return absl::StrCat("-- Once, and likewise for each further table:\n",
                      CreateTable(workload, "bench_1"), ";\n-- Each transaction",
                      workload.name == "insert-all"
                          ? absl::StrCat(", here with ", workload.touched, " tables")
                          : "",
                      ":\n", Transaction(workload, "bench_"), ";\n");
}

Script WorkloadScript(const Workload& workload) {
  const bool global = !workload.global_prefix.empty();
  const std::string prefix = global ? workload.global_prefix : "pg_temp.bench_";
  std::string start;
  for (const std::string& sql : workload.session_sql) {
    absl::StrAppend(&start, "EXECUTE ", Opaque(sql), "; ");
  }
  for (const auto& [name, value] : workload.session_settings) {
    absl::StrAppend(&start, "PERFORM set_config(", Opaque(name), ", ", Opaque(value), ", false); ");
  }

  Script script = {Transaction(workload, prefix), std::vector<std::string>(kDrop + 1)};
  script.steps[kStartSession] = Block(start);
  script.steps[kCheckEmpty] = Block(absl::StrCat(
      "IF EXISTS (SELECT FROM ", prefix, "1) THEN RAISE 'a commit left rows in its table, so ",
      "its rate means nothing; run pgresidue verify'; END IF;"));
  script.steps[kCreate] = ForBatch(workload.tables, CreateTable(workload, prefix + "%s"));
  script.steps[kEmpty] = ForBatch(workload.name == "insert-all" ? workload.touched : 1,
                                  absl::StrCat("TRUNCATE ", prefix, "%s"));
  script.steps[kUse] =
      ForBatch(workload.touched, absl::StrCat("INSERT INTO ", prefix, "%s VALUES (1)"));
  script.steps[kDrop] =
      ForBatch(workload.tables, absl::StrCat("DROP TABLE IF EXISTS ", prefix, "%s"));
  return script;
}

}  // namespace pgresidue::bench
