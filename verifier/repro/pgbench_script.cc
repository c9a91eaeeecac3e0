#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "base/tools.h"
#include "verifier/model/world.h"
#include "verifier/repro/statements.h"
#include "verifier/repro/writers.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

std::string_view ErrorIn(std::string_view output) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(output, absl::MaxSplits("ERROR:  ", 1));
  return parts.second.substr(0, parts.second.find('\n'));
}

}  // namespace

std::optional<Repro> WritePgbenchScript(const Counterexample& example,
                                        const ReproContext& context) {
  Repro repro;
  std::vector<std::string> remarks = context.remarks;
  remarks.emplace_back("First run these once:");
  for (const auto* statements : {&context.setup, &context.prelude}) {
    for (const std::string& sql : *statements) repro.client.setup.push_back(sql);
  }
  std::map<int, std::string> clients;
  for (int i = 0; i < example.scenario.steps_size(); ++i) {
    const v1::Step& step = example.scenario.steps(i);
    if (step.parts().empty()) continue;
    const bool is_last = i + 1 == example.scenario.steps_size();
    if (absl::StrContains(step.parts(0).sql(), "COPY ") ||
        !example.prediction.steps[i].sqlstate.empty() || !step.may_fail().empty())
      return std::nullopt;
    const std::string sql = is_last && example.violation.observation
                                ? AssertionOf(example)
                                : absl::StrJoin(SeparateStatements(step), " \\; ");
    v1::Scenario alone;
    *alone.add_steps() = step;
    if (SharedTables(alone).empty()) {
      absl::StrAppend(&clients[step.connection()], sql, ";\n");
    } else {
      repro.client.setup.push_back(sql);
    }
    repro.statements += CountStatements(step);
  }
  for (const std::string& sql : repro.client.setup) remarks.push_back("  " + sql + ";");
  const std::string options =
      absl::Substitute("-n -C -c $0 -j $0 -t $1 -f", clients.size(), 10 * example.repetition.times);
  remarks.push_back(absl::StrCat("Then: pgbench ", options, " THIS_FILE"));
  if (const auto pgbench = FindTool("pgbench"); pgbench.ok()) {
    repro.client.argv = absl::StrSplit(options + " -", ' ');
    repro.client.argv.insert(repro.client.argv.begin(), *pgbench);
  }
  repro.pgbench = Comment(remarks, "-- ");
  for (const std::string& sql : context.prelude) absl::StrAppend(&repro.pgbench, sql, "\n;\n");
  int number = 0;
  for (const auto& [connection, sql] : clients) {
    absl::StrAppend(&repro.pgbench, "\\if :client_id = ", number++, "\n", sql,
                    "ROLLBACK;\n\\endif\n");
  }
  return repro;
}

bool PgbenchShows(const PsqlRun& run, const Violation& violation) {
  if (violation.IsHang()) return run.psql.timed_out;
  if (violation.IsCrashOrHang()) return !run.crash.empty();
  const std::string_view error = ErrorIn(run.psql.output);
  return !error.empty() && (violation.observation ? absl::StrContains(error, violation.expected)
                                                  : absl::StrContains(violation.seen, error));
}

}  // namespace pgresidue
