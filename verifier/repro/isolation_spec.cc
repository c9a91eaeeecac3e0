#include <map>
#include <ranges>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "postgres/sql/tokens.h"
#include "verifier/model/model.h"
#include "verifier/model/world.h"
#include "verifier/repro/statements.h"
#include "verifier/repro/writers.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {

namespace {

// A step of a spec ends at its first closing brace, so a string with one is written with escapes.
std::string WithoutBraces(std::string sql) {
  const SqlTokens tokens = Tokenize(sql).value_or(SqlTokens());
  for (const SqlToken& token : tokens | std::views::reverse) {
    if (token.kind != SqlToken::Kind::kString || !absl::StrContains(token.text, '}')) continue;
    const size_t quote = token.text[0] == '$' ? token.text.find('$', 1) + 1 : 1;
    std::string text = token.text.substr(quote, token.text.size() - 2 * quote);
    if (token.text[0] == '$') absl::StrReplaceAll({{"'", "''"}}, &text);
    absl::StrReplaceAll({{"\\", "\\\\"}, {"}", "\\175"}}, &text);
    sql.replace(token.start, token.end - token.start, "E'" + text + "'");
  }
  return sql;
}

}  // namespace

Repro WriteIsolationSpec(const Counterexample& example, const ReproContext& context) {
  Repro repro;
  std::map<int, std::string> sessions;
  std::string permutation = "permutation";
  int number = 0;
  const auto add = [&](int connection, const std::string& sql) {
    absl::StrAppend(&sessions[connection], "step \"s", ++number, "\" { ", WithoutBraces(sql),
                    "; }\n");
    absl::StrAppend(&permutation, " \"s", number, "\"");
    ++repro.statements;
  };
  for (const std::string& sql : context.setup) add(example.scenario.steps(0).connection(), sql);
  const int last = example.scenario.steps_size() - 1;
  Model model;
  for (int turn = 0; turn < std::max<int>(last + 1, example.order.size()); ++turn) {
    const int index = example.order.empty() ? turn : example.order[turn];
    if (index > last) continue;
    const v1::Step& step = example.scenario.steps(index);
    const bool guards = step.guarded() && example.failed.contains(index) &&
                        model.session(step.connection()).state != Session::State::kIdle;
    model.Apply(step);
    if (!sessions.contains(step.connection()) || repro.statements == std::ssize(context.setup)) {
      for (const std::string& sql : context.prelude) add(step.connection(), sql);
    }
    if (guards) add(step.connection(), "SAVEPOINT guard");
    if (step.form() == v1::Step::FORM_DISCONNECT) {
      add(step.connection(),
          step.restart() ? "/* pg_ctl restart -m immediate */ SELECT" : "ROLLBACK; DISCARD TEMP");
    } else if (const std::string& data = step.parts(0).copy_data(); !data.empty()) {
      const std::string program =
          absl::StrCat("PROGRAM 'printf \"", absl::StrReplaceAll(data, {{"\n", "\\n"}}), "\"'");
      add(step.connection(), absl::StrReplaceAll(step.parts(0).sql(), {{"STDIN", program}}));
    } else {
      // isolationtester never reads a COPY's rows, and would wait for ever.
      add(step.connection(),
          absl::StrReplaceAll(
              absl::StrJoin(StatementsOf(step), "; "),
              {{" TO STDOUT", " TO PROGRAM 'cat >pgr_copy'; SELECT pg_read_file('pgr_copy')"}}));
    }
    if (index == last) repro.wrong_step = number;
    if (guards) add(step.connection(), "ROLLBACK TO guard");
  }
  // The last step may be waiting for them.
  for (const auto& [connection, steps] : sessions) {
    if (!example.order.empty() && connection != example.scenario.steps(last).connection() &&
        model.session(connection).state != Session::State::kIdle) {
      add(connection, "COMMIT");
    }
  }
  std::string& spec = repro.isolation_spec = Comment(context.remarks, "# ");
  absl::StrAppend(&spec, Comment({absl::Substitute("Step s$0 must give $1.", repro.wrong_step,
                                                   example.violation.expected)},
                                 "# "));
  std::string drops;
  for (const v1::Table& table : SharedTables(example.scenario)) {
    absl::StrAppend(&drops, "DROP TABLE IF EXISTS ", table.name(), " CASCADE; ");
  }
  if (!drops.empty()) {
    for (const std::string& sql : context.prelude) drops.insert(0, sql + "; ");
    absl::StrAppend(&spec, "teardown { ", drops, "}\n");
  }
  for (const auto& [connection, steps] : sessions) {
    absl::StrAppend(&spec, "\nsession \"c", connection, "\"\n", steps, "teardown { ROLLBACK; }\n");
  }
  absl::StrAppend(&spec, "\n", permutation, "\n");
  return repro;
}

std::optional<std::string> OutputOfWrongStep(const PsqlRun& run, const Repro& repro) {
  // A step that waits is printed again when it ends.
  const std::string& output = run.psql.output;
  const size_t start = output.rfind(absl::StrCat("\nstep s", repro.wrong_step, ": "));
  if (start == std::string::npos) return std::nullopt;
  const size_t results = std::min(output.find('\n', start + 1), output.size());
  return output.substr(results, output.find("\nstep s", results) - results);
}

bool SpecShows(const PsqlRun& run, const Repro& repro, const Violation& violation) {
  if (violation.IsCrashOrHang())
    return violation.IsHang() ? run.psql.timed_out : !run.crash.empty();
  const std::optional<std::string> output = OutputOfWrongStep(run, repro);
  if (!output) return false;
  if (violation.property == kNoWarning) return absl::StrContains(*output, "WARNING:");
  const bool saw_error = !violation.sqlstate.empty() && violation.sqlstate != "00000";
  return absl::StrContains(*output, "\nERROR:") == saw_error;
}

}  // namespace pgresidue
