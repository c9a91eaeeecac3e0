#include "verifier/shrink/repro.h"

#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "verifier/execute/sql_text.h"
#include "verifier/model/loops.h"
#include "verifier/model/model.h"
#include "verifier/model/world.h"

namespace pgresidue {
namespace {

// Splits at semicolons outside the quotes that step kinds use: '...', $$...$$ and $x$...$x$.
std::vector<std::string> SplitStatements(std::string_view sql) {
  std::vector<std::string> statements;
  size_t start = 0;
  for (size_t at = 0; at < sql.size(); ++at) {
    std::string_view quote;
    if (sql[at] == '\'') quote = sql.substr(at, 1);
    if (sql.substr(at, 2) == "$$") quote = sql.substr(at, 2);
    if (sql[at] == '$' && at + 2 < sql.size() && absl::ascii_isalpha(sql[at + 1]) &&
        sql[at + 2] == '$') {
      quote = sql.substr(at, 3);
    }
    if (!quote.empty()) {
      at = std::min(sql.find(quote, at + quote.size()), sql.size()) + quote.size() - 1;
    } else if (sql[at] == ';') {
      statements.emplace_back(absl::StripAsciiWhitespace(sql.substr(start, at - start)));
      start = at + 1;
    }
  }
  statements.emplace_back(absl::StripAsciiWhitespace(sql.substr(start)));
  return statements;
}

std::string Literal(std::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "''"}}), "'");
}

bool IsRepeatedStatement(const v1::Step& step) {
  return step.form() == v1::Step::FORM_UNSPECIFIED && step.parts_size() == 1 &&
         step.parts(0).has_loop();
}

std::vector<std::string> SeparateStatements(const v1::Step& step) {
  return SplitStatements(absl::StrJoin(StatementsOf(step), "; "));
}

int CountStatements(const v1::Step& step) {
  if (step.parts().empty()) return 0;
  return IsRepeatedStatement(step) ? 1 : static_cast<int>(SeparateStatements(step).size());
}

std::string Comment(const std::vector<std::string>& lines, std::string_view marker) {
  std::string text;
  for (const std::string& line : lines) {
    absl::StrAppend(&text, marker, absl::StrReplaceAll(line, {{"\n", " "}, {"\r", " "}}), "\n");
  }
  return text;
}

// psql has one connection at a time, so it can neither return to an earlier one nor keep its
// transaction open.
bool Interleaves(const v1::Scenario& scenario) {
  Model model;
  std::set<int> left;
  for (int i = 1; i < scenario.steps_size(); ++i) {
    model.Apply(scenario.steps(i - 1));
    const int previous = scenario.steps(i - 1).connection();
    const int next = scenario.steps(i).connection();
    if (next == previous) continue;
    if (left.contains(next) || model.session(previous).state != Session::State::kIdle) return true;
    left.insert(previous);
  }
  return false;
}

class PsqlWriter {
 public:
  PsqlWriter(const Counterexample& example, const ReproContext& context)
      : example_(example), context_(context), shared_(SharedTables(example.scenario)) {}

  Repro Write() {
    repro_.psql = Comment(context_.remarks, "-- ");
    for (const std::string& sql : context_.setup) Statement(sql);
    StartSession();
    const auto& steps = example_.scenario.steps();
    for (int i = 0; i < steps.size(); ++i) {
      if (i > 0 && steps[i].connection() != steps[i - 1].connection()) Reconnect();
      if (i + 1 == steps.size()) break;
      StopOnError(example_.prediction.steps[i].sqlstate.empty());
      Step(steps[i]);
    }
    LastStep(*steps.rbegin(), example_.prediction.steps.back());
    return repro_;
  }

 private:
  void Line(std::string_view line) { absl::StrAppend(&repro_.psql, line, "\n"); }

  void Statement(std::string_view sql, std::string_view end = ";") {
    // The user's own SQL may end in a comment.
    Line(absl::StrCat(sql, absl::StrContains(sql, "--") ? "\n" : "", end));
    ++repro_.statements;
  }

  void Step(const v1::Step& step) {
    if (step.form() == v1::Step::FORM_DISCONNECT) return;
    repro_.psql += PsqlText(step);
    repro_.statements += CountStatements(step);
    if (step.parts(0).sql() == "DISCARD ALL") StartSession();
  }

  void StopOnError(bool stop) {
    if (stop != std::exchange(stopping_, stop))
      Line(absl::StrCat("\\set ON_ERROR_STOP ", stop ? "on" : "off"));
  }

  void StartSession() {
    for (const std::string& sql : context_.prelude) Statement(sql);
  }

  void Reconnect() {
    Line("\\connect");
    StartSession();
  }

  // Runs the step, and says which of psql's variables must then have which value.
  std::pair<std::string, std::string> Probe(const v1::Step& step, const Expectation& expectation) {
    const Violation& violation = example_.violation;
    if (!violation.observation) {
      Step(step);
      return {"SQLSTATE", expectation.sqlstate.empty() ? "00000" : expectation.sqlstate};
    }
    const Observation& wrong = expectation.observations[*violation.observation];
    const std::string query = InRound(step.parts(wrong.part).sql(), wrong.round);
    // Inside another statement, a query might reach a global table by another path.
    if (!wrong.measure && (wrong.global || !absl::StartsWith(query, "SELECT "))) {
      // psql counts the rows of a COPY only if they do not go to its own output.
      Statement(query, absl::EndsWith(query, " TO STDOUT") ? " \\g /dev/null" : ";");
      return {"ROW_COUNT", std::to_string(wrong.rows.size())};
    }
    std::string holds =
        absl::Substitute("($0) <= $1", query, wrong.measure.value_or(v1::Measure()).new_bytes());
    if (!wrong.measure) {
      constexpr size_t kMostListed = 20;
      holds = wrong.rows.size() > kMostListed
                  ? absl::Substitute("cardinality(ARRAY($0)) = $1", query, wrong.rows.size())
                  : absl::Substitute("ARRAY($0 ORDER BY 1) = '{$1}'", query,
                                     absl::StrJoin(wrong.rows, ","));
    }
    Statement(absl::Substitute("DO $$$$BEGIN ASSERT $0, $1; END$$$$", holds,
                               Literal("expected " + violation.expected)));
    return {"SQLSTATE", "00000"};
  }

  void LastStep(const v1::Step& step, const Expectation& expectation) {
    StopOnError(shared_.empty() && expectation.sqlstate.empty());
    const auto [variable, right] = Probe(step, expectation);
    // psql exits by itself when it loses its connection.
    if (example_.violation.property == "no-crash") {
      if (example_.violation.at_session_end || !shared_.empty()) Reconnect();
      if (example_.violation.at_session_end) Statement("SELECT pg_sleep(1)");
      return DropSharedTables();
    }
    if (stopping_ && variable == "SQLSTATE") return;
    Line("\\set seen :" + variable);
    if (!stopping_) Reconnect();
    DropSharedTables();
    StopOnError(true);
    const std::string raise = absl::StrCat(
        "DO $$BEGIN RAISE ", Literal("expected " + example_.violation.expected), "; END$$");
    const std::string_view or_success = expectation.may_succeed ? ", '00000'" : "";
    Line(absl::Substitute("SELECT $0 WHERE :'seen' NOT IN ('$1'$2) \\gexec", Literal(raise), right,
                          or_success));
    ++repro_.statements;
  }

  // One statement each, as pgtt needs, unless they are many.
  void DropSharedTables() {
    if (shared_.size() <= 2) {
      for (const v1::Table& table : shared_)
        Statement("DROP TABLE IF EXISTS " + table.name() + " CASCADE");
      return;
    }
    std::vector<std::string> names;
    names.reserve(shared_.size());
    for (const v1::Table& table : shared_) names.push_back(table.name());
    Line(absl::Substitute(
        "SELECT format('DROP TABLE IF EXISTS %s CASCADE', t) FROM unnest('{$0}'::text[]) t \\gexec",
        absl::StrJoin(names, ",")));
    ++repro_.statements;
  }

  const Counterexample& example_;
  const ReproContext& context_;
  const std::vector<v1::Table> shared_;
  Repro repro_;
  bool stopping_ = true;
};

Repro WriteIsolationSpec(const Counterexample& example, const ReproContext& context) {
  Repro repro;
  std::map<int, std::string> sessions;
  std::string permutation = "permutation";
  int number = 0;
  const auto add = [&](int connection, const std::string& sql) {
    absl::StrAppend(&sessions[connection], "step \"s", ++number, "\" { ", sql, "; }\n");
    absl::StrAppend(&permutation, " \"s", number, "\"");
    ++repro.statements;
  };
  for (const std::string& sql : context.setup) add(example.scenario.steps(0).connection(), sql);
  for (const v1::Step& step : example.scenario.steps()) {
    if (!sessions.contains(step.connection()) || repro.statements == std::ssize(context.setup)) {
      for (const std::string& sql : context.prelude) add(step.connection(), sql);
    }
    if (step.form() == v1::Step::FORM_DISCONNECT) {
      add(step.connection(), "ROLLBACK; DISCARD TEMP");
    } else if (const std::string& data = step.parts(0).copy_data(); !data.empty()) {
      const std::string program =
          absl::StrCat("PROGRAM 'printf \"", absl::StrReplaceAll(data, {{"\n", "\\n"}}), "\"'");
      add(step.connection(), absl::StrReplaceAll(step.parts(0).sql(), {{"STDIN", program}}));
    } else {
      add(step.connection(), absl::StrJoin(StatementsOf(step), "; "));
    }
  }
  std::string& spec = repro.isolation_spec = Comment(context.remarks, "# ");
  absl::StrAppend(
      &spec,
      Comment({absl::Substitute("Step s$0 must give $1.", number, example.violation.expected)},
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

}  // namespace

std::string PsqlText(const v1::Step& step) {
  if (IsRepeatedStatement(step)) {
    return absl::Substitute("SELECT $0 FROM generate_series(1, $1) \\gexec\n",
                            Literal(step.parts(0).sql()), step.parts(0).loop().count());
  }
  const std::vector<std::string> statements = SeparateStatements(step);
  if (step.form() == v1::Step::FORM_EXTENDED) {
    if (statements.size() == 1) return statements[0] + " \\bind \\g\n";
    return absl::StrCat("\\startpipeline\n", absl::StrJoin(statements, ";\n"),
                        ";\n\\endpipeline\n");
  }
  const std::string& data = step.parts(0).copy_data();
  return absl::StrCat(absl::StrJoin(statements, " \\; "), ";\n", data, data.empty() ? "" : "\\.\n");
}

Repro WriteRepro(const Counterexample& example, const ReproContext& context) {
  return Interleaves(example.scenario) ? WriteIsolationSpec(example, context)
                                       : PsqlWriter(example, context).Write();
}

}  // namespace pgresidue
