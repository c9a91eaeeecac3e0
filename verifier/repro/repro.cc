#include "verifier/repro/repro.h"

#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "base/text.h"
#include "verifier/model/loops.h"
#include "verifier/model/model.h"
#include "verifier/model/world.h"
#include "verifier/scenario/rounds.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

constexpr char kAssertFailure[] = "P0004";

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

bool IsRepeatedStatement(const v1::Step& step) {
  return step.form() == v1::Step::FORM_QUERY && step.parts_size() == 1 && step.parts(0).has_loop();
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
    // A session that stays open may be what matters, as when it holds rows of a global table.
    const bool stays = model.IsOpen(previous) && scenario.steps(i).group() != 0;
    if (left.contains(next) || stays || model.session(previous).state != Session::State::kIdle)
      return true;
    left.insert(previous);
  }
  return false;
}

const Observation& WrongObservation(const Counterexample& example) {
  return example.prediction.steps.back().observations[*example.violation.observation];
}

std::string WrongQuery(const Counterexample& example) {
  const Observation& wrong = WrongObservation(example);
  return InRound(example.scenario.steps().rbegin()->parts(wrong.part).sql(), wrong.round);
}

// A statement that fails with kAssertFailure unless the wrong observation comes out right.
std::string AssertionOf(const Counterexample& example) {
  const Observation& wrong = WrongObservation(example);
  const std::string query = WrongQuery(example);
  constexpr size_t kMostListed = 20;
  std::string holds =
      absl::Substitute("ARRAY($0 ORDER BY 1) = '{$1}'", query, absl::StrJoin(wrong.rows, ","));
  if (wrong.measure) {
    holds = absl::Substitute("($0) <= $1", query, wrong.measure->new_bytes());
  } else if (wrong.rows.size() > kMostListed) {
    holds = absl::Substitute("cardinality(ARRAY($0)) = $1", query, wrong.rows.size());
  }
  return absl::Substitute("DO $$$$BEGIN ASSERT $0, $1; END$$$$", holds,
                          SqlLiteral("expected " + example.violation.expected));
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
    const std::optional<int> round =
        example_.repetition.in_rounds ? FirstStepOfRound(example_.scenario) : std::nullopt;
    for (int i = 0; i < steps.size(); ++i) {
      if (i > 0 && steps[i].connection() != steps[i - 1].connection()) Reconnect();
      if (i == round && Rounds(i)) return repro_;
      if (i == round) Line("-- Repeat the statements from here on until the last one fails.");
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
    if (step.restart())
      Line("\\prompt 'Run pg_ctl restart -m immediate, and then press Enter ' restarted");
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

  // The SQLSTATE that the faulty server gives in place of the right one.
  std::string WrongSqlstate() const {
    const Violation& violation = example_.violation;
    if (violation.observation) return kAssertFailure;
    if (violation.property == "empty-after-commit") return kNotEmptySqlstate;
    return violation.symptom.starts_with("missing ") ? "00000" : violation.sqlstate;
  }

  // The next line that is written fails so on the faulty server.
  void ExpectError(std::string error) {
    repro_.error = std::move(error);
    repro_.error_line = 1 + static_cast<int>(std::ranges::count(repro_.psql, '\n'));
  }

  // Has psql repeat the steps from `first` on. It has no loop but \gexec, which sends plain
  // statements and stops at any error; false, with nothing written, if they need more.
  bool Rounds(int first) {
    const auto& steps = example_.scenario.steps();
    std::vector<std::string> round;
    for (int i = first; i < steps.size(); ++i) {
      const bool asserts = i + 1 == steps.size() && example_.violation.observation;
      if (steps[i].form() == v1::Step::FORM_EXTENDED || !steps[i].parts(0).copy_data().empty() ||
          !example_.prediction.steps[i].sqlstate.empty() ||
          (asserts && !WrongQuery(example_).starts_with("SELECT "))) {
        return false;
      }
      round.push_back(SqlLiteral(asserts ? AssertionOf(example_)
                                         : absl::StrJoin(StatementsOf(steps[i]), "; ")));
      if (steps[i].parts(0).sql() != "DISCARD ALL") continue;
      for (const std::string& sql : context_.prelude) round.push_back(SqlLiteral(sql));
    }
    if (example_.violation.moment != Moment::kStep || example_.violation.property == kNoWarning)
      return false;
    StopOnError(true);
    ExpectError(WrongSqlstate());
    Line(absl::Substitute("SELECT\n  $0\nFROM generate_series(1, $1) \\gexec",
                          absl::StrJoin(round, ",\n  "), example_.repetition.times));
    repro_.statements += static_cast<int>(round.size());
    DropSharedTables();
    return repro_.repeats = true;
  }

  // Runs the step, and says which of psql's variables tells right from wrong, and its right value.
  std::pair<std::string, std::string> Probe(const v1::Step& step, const Expectation& expectation) {
    if (!example_.violation.observation) {
      Step(step);
      return {"SQLSTATE", expectation.sqlstate.empty() ? "00000" : expectation.sqlstate};
    }
    const Observation& wrong = WrongObservation(example_);
    const std::string query = WrongQuery(example_);
    // Inside another statement, a query might reach a global table by another path.
    if (!wrong.measure && (wrong.global || !absl::StartsWith(query, "SELECT "))) {
      // psql counts the rows of a COPY only if they do not go to its own output.
      Statement(query, absl::EndsWith(query, " TO STDOUT") ? " \\g /dev/null" : ";");
      return {"ROW_COUNT", std::to_string(wrong.rows.size())};
    }
    Statement(AssertionOf(example_));
    return {"SQLSTATE", "00000"};
  }

  // For trouble that comes after the step itself has ended rightly.
  void StepAndAftermath(const v1::Step& step, const Expectation& expectation) {
    const Violation& violation = example_.violation;
    StopOnError(expectation.sqlstate.empty());
    Step(step);
    StopOnError(true);
    if (!violation.IsCrashOrHang()) ExpectError(violation.sqlstate);
    if (violation.moment == Moment::kSessionEnd && !violation.IsCrashOrHang()) {
      Statement("ROLLBACK");
      Statement("DISCARD ALL");
    }
    Reconnect();
    if (violation.moment != Moment::kTidying && violation.moment != Moment::kStep)
      Statement("SELECT pg_sleep(1)");
    DropSharedTables();
  }

  void LastStep(const v1::Step& step, const Expectation& expectation) {
    const Violation& violation = example_.violation;
    if (violation.property == kNoWarning)
      Line("-- psql exits with 0 after a warning: read its output and the server's log.");
    if (violation.moment != Moment::kStep || violation.property == kNoWarning ||
        step.parts().empty()) {
      return StepAndAftermath(step, expectation);
    }
    StopOnError(shared_.empty() && expectation.sqlstate.empty());
    ExpectError(WrongSqlstate());
    const auto [variable, right] = Probe(step, expectation);
    // psql exits by itself when it loses its connection.
    if (violation.IsCrashOrHang()) {
      if (!shared_.empty()) Reconnect();
      return DropSharedTables();
    }
    if (stopping_ && variable == "SQLSTATE") return;
    Line("\\set seen :" + variable);
    if (step.parts(0).kind() == "prepare-transaction") {
      Line(
          "SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts "
          "WHERE gid ~ '^pgr_' \\gexec");
    }
    if (!stopping_) Reconnect();
    DropSharedTables();
    StopOnError(true);
    const std::string complaint = "expected " + violation.expected + ", saw ";
    const std::string raise = absl::StrCat(
        "DO $$BEGIN RAISE ",
        SqlLiteral(complaint + (variable == "SQLSTATE" ? "SQLSTATE %s" : "%s")), "; END$$");
    ExpectError(absl::StrCat("P0001: ", complaint,
                             variable == "SQLSTATE" ? "SQLSTATE " + WrongSqlstate() : ""));
    const std::string_view or_success = expectation.may_succeed ? ", '00000'" : "";
    Line(absl::Substitute("SELECT format($0, :'seen') WHERE :'seen' NOT IN ('$1'$2) \\gexec",
                          SqlLiteral(raise), right, or_success));
    ++repro_.statements;
  }

  // One statement each, as an extension may need, unless they are many.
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
  const int last = example.scenario.steps_size() - 1;
  int wrong = 0;
  Model model;
  for (int turn = 0; turn < std::max<int>(last + 1, example.order.size()); ++turn) {
    const int index = example.order.empty() ? turn : example.order[turn];
    if (index > last) continue;
    const v1::Step& step = example.scenario.steps(index);
    model.Apply(step);
    if (!sessions.contains(step.connection()) || repro.statements == std::ssize(context.setup)) {
      for (const std::string& sql : context.prelude) add(step.connection(), sql);
    }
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
    if (index == last) wrong = number;
  }
  // The last step may be waiting for them.
  for (const auto& [connection, steps] : sessions) {
    if (!example.order.empty() && connection != example.scenario.steps(last).connection() &&
        model.session(connection).state != Session::State::kIdle) {
      add(connection, "COMMIT");
    }
  }
  std::string& spec = repro.isolation_spec = Comment(context.remarks, "# ");
  absl::StrAppend(
      &spec,
      Comment({absl::Substitute("Step s$0 must give $1.", wrong, example.violation.expected)},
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

// Each client is one connection, and each of its transactions one run of the scenario. Nothing if a
// step is more than pgbench can send.
std::optional<Repro> WritePgbenchScript(const Counterexample& example,
                                        const ReproContext& context) {
  Repro repro;
  std::vector<std::string> remarks = context.remarks;
  remarks.emplace_back("First run these once:");
  for (const auto* statements : {&context.setup, &context.prelude}) {
    for (const std::string& sql : *statements) remarks.push_back("  " + sql + ";");
  }
  std::map<int, std::string> clients;
  for (int i = 0; i < example.scenario.steps_size(); ++i) {
    const v1::Step& step = example.scenario.steps(i);
    if (step.parts().empty()) continue;
    const bool is_last = i + 1 == example.scenario.steps_size();
    if (absl::StrContains(step.parts(0).sql(), "COPY ") ||
        !example.prediction.steps[i].sqlstate.empty())
      return std::nullopt;
    const std::string sql = is_last && example.violation.observation
                                ? AssertionOf(example)
                                : absl::StrJoin(SeparateStatements(step), " \\; ");
    v1::Scenario alone;
    *alone.add_steps() = step;
    if (SharedTables(alone).empty()) {
      absl::StrAppend(&clients[step.connection()], sql, ";\n");
    } else {
      remarks.push_back("  " + sql + ";");
    }
    repro.statements += CountStatements(step);
  }
  remarks.push_back(absl::Substitute("Then: pgbench -n -C -c $0 -j $0 -t $1 -f THIS_FILE",
                                     clients.size(), 10 * example.repetition.times));
  repro.pgbench = Comment(remarks, "-- ");
  for (const std::string& sql : context.prelude) absl::StrAppend(&repro.pgbench, sql, "\n;\n");
  int number = 0;
  for (const auto& [connection, sql] : clients) {
    absl::StrAppend(&repro.pgbench, "\\if :client_id = ", number++, "\n", sql,
                    "ROLLBACK;\n\\endif\n");
  }
  return repro;
}

}  // namespace

std::string PsqlText(const v1::Step& step) {
  if (IsRepeatedStatement(step)) {
    return absl::Substitute("SELECT $0 FROM generate_series(1, $1) \\gexec\n",
                            SqlLiteral(step.parts(0).sql()), step.parts(0).loop().count());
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
  if (std::ranges::any_of(example.scenario.steps(), &v1::Step::concurrent)) {
    return WritePgbenchScript(example, context).value_or(WriteIsolationSpec(example, context));
  }
  return Interleaves(example.scenario) ? WriteIsolationSpec(example, context)
                                       : PsqlWriter(example, context).Write();
}

bool Shows(const PsqlRun& run, const Repro& repro, const Violation& violation) {
  constexpr int kConnectionLost = 2;
  if (violation.IsHang()) return run.psql.timed_out;
  if (violation.IsCrashOrHang()) {
    return run.psql.exit_code == kConnectionLost &&
           (run.crash.empty() ? violation.symptom.starts_with("lost ")
                              : run.crash == violation.symptom);
  }
  if (violation.property == kNoWarning)
    return absl::StrContains(WordsOf(run.psql.errors), violation.words);
  if (run.psql.exit_code == 0 || run.psql.timed_out || !run.crash.empty()) return false;
  // A report is "psql:<stdin>:LINE: SEVERITY:  SQLSTATE: text", with the severity in any language.
  for (std::string_view line : absl::StrSplit(run.psql.errors, '\n')) {
    int number = 0;
    if (absl::ConsumePrefix(&line, "psql:<stdin>:") &&
        absl::SimpleAtoi(line.substr(0, line.find(':')), &number) && number >= repro.error_line &&
        absl::StrContains(line, ":  " + repro.error)) {
      return true;
    }
  }
  return false;
}

}  // namespace pgresidue
