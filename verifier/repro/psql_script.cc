#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "base/sha256.h"
#include "base/text.h"
#include "verifier/model/world.h"
#include "verifier/repro/statements.h"
#include "verifier/repro/writers.h"
#include "verifier/scenario/rounds.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

bool MustSucceed(const Expectation& expectation) {
  return expectation.sqlstate.empty() && expectation.may_fail.empty();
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
      StopOnError(MustSucceed(example_.prediction.steps[i]));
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
    Guard(step);
    repro_.psql += PsqlText(step);
    repro_.statements += CountStatements(step);
    if (step.parts(0).sql() == "DISCARD ALL") StartSession();
  }

  void Guard(const v1::Step& step) {
    if (step.guarded() == guarding_) return;
    Line(absl::StrCat("\\set ON_ERROR_ROLLBACK ", (guarding_ = step.guarded()) ? "on" : "off"));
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
          !MustSucceed(example_.prediction.steps[i]) || example_.violation.mismatch ||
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
    StopOnError(MustSucceed(expectation));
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
    if (violation.mismatch) return Difference(step, *violation.mismatch);
    StopOnError(shared_.empty() && MustSucceed(expectation) && !Prepares(example_.scenario));
    ExpectError(WrongSqlstate());
    const auto [variable, right] = Probe(step, expectation);
    // psql exits by itself when it loses its connection.
    if (violation.IsCrashOrHang()) {
      if (!shared_.empty()) Reconnect();
      return DropSharedTables();
    }
    if (stopping_ && variable == "SQLSTATE") return;
    Line("\\set seen :" + variable);
    CleanUp();
    const std::string complaint = "expected " + violation.expected + ", saw ";
    const std::string raise = absl::StrCat(
        "DO $$BEGIN RAISE ",
        SqlLiteral(complaint + (variable == "SQLSTATE" ? "SQLSTATE %s" : "%s")), "; END$$");
    ExpectError(absl::StrCat("P0001: ", complaint,
                             variable == "SQLSTATE" ? "SQLSTATE " + WrongSqlstate() : ""));
    const std::string is_wrong =
        variable == "SQLSTATE" && !expectation.may_fail.empty()
            ? absl::StrCat("= '", WrongSqlstate(), "'")
            : absl::StrCat("NOT IN ('", right, "'", expectation.may_succeed ? ", '00000'" : "",
                           ")");
    Line(absl::Substitute("SELECT format($0, :'seen') WHERE :'seen' $1 \\gexec", SqlLiteral(raise),
                          is_wrong));
    ++repro_.statements;
  }

  // After the last step, and before the check that may stop the script.
  void CleanUp() {
    if (Prepares(example_.scenario)) {
      Line("ROLLBACK;");
      Line(
          "SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts WHERE gid ~ '^pgr_' "
          "\\gexec");
    }
    if (!stopping_) Reconnect();
    DropSharedTables();
    StopOnError(true);
  }

  // psql has no variable for a statement's rows, so they pass through a file.
  void Difference(const v1::Step& step, const Mismatch& mismatch) {
    using Aspect = Mismatch::Aspect;
    StopOnError(false);
    std::string is_wrong = ":'seen' <> " + SqlLiteral(mismatch.right);
    if (mismatch.aspect == Aspect::kRows || mismatch.aspect == Aspect::kAmount) {
      Line(absl::StrCat(
          "\\set QUIET on\n\\pset format unaligned\n\\pset tuples_only on\n\\pset null '",
          kNullText, "'\n\\set rows `mktemp`\n\\o :rows"));
      Step(step);
      constexpr size_t kLongest = 1000;
      const bool digests = mismatch.right.size() > kLongest;
      Line(absl::StrCat("\\o\n\\set seen `sed 's/_temp_[0-9][0-9]*/_temp/g' :'rows'",
                        mismatch.ordered ? "" : " | LC_ALL=C sort",
                        digests ? " | sha256sum | cut -c1-64" : "", "; rm :'rows'`"));
      if (digests) is_wrong = ":'seen' <> '" + Sha256(mismatch.right + "\n") + "'";
      if (mismatch.aspect == Aspect::kAmount) is_wrong = ":seen > " + mismatch.right;
    } else {
      Step(step);
      Line(mismatch.aspect == Aspect::kCount ? "\\set seen :ROW_COUNT" : "\\set seen :SQLSTATE");
      if (mismatch.aspect != Aspect::kCount && mismatch.right.empty())
        is_wrong = ":'seen' <> '00000'";
    }
    CleanUp();
    const std::string complaint = "another result than on " + mismatch.shown.reference();
    ExpectError("P0001: " + complaint);
    Line(
        absl::Substitute("SELECT format('DO %L', format('BEGIN RAISE ''$0: %%'', %L; END', "
                         ":'seen')) WHERE $1 \\gexec",
                         complaint, is_wrong));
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
  bool guarding_ = false;
};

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
  return absl::StrCat(
      absl::StrJoin(statements, " \\; "), ";\n", data,
      data.empty() && !absl::StrContainsIgnoreCase(step.parts(0).sql(), "FROM STDIN") ? ""
                                                                                      : "\\.\n");
}

Repro WritePsqlScript(const Counterexample& example, const ReproContext& context) {
  return PsqlWriter(example, context).Write();
}

bool Shows(const PsqlRun& run, const Repro& repro, const Violation& violation) {
  constexpr int kConnectionLost = 2;
  if (violation.IsHang()) return run.psql.timed_out;
  if (violation.IsCrashOrHang()) {
    return run.psql.exit_code == kConnectionLost &&
           (run.crash.empty() ? violation.symptom.starts_with("lost ")
                              : run.crash == violation.symptom);
  }
  if (violation.mismatch && violation.mismatch->aspect == Mismatch::Aspect::kWarning)
    return absl::StrContains(run.psql.errors, "WARNING") == (violation.seen != "no warning");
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
