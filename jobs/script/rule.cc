#include "jobs/script/rule.h"

#include "absl/strings/str_join.h"

namespace pgresidue {

Ruling RuleOnScripts(const v1::RunSpec& /*spec*/, const v1::JobResult& whole) {
  const v1::ScriptEvidence& script = whole.evidence().script();
  const std::string first_error =
      script.shared_errors() == 0 ? "" : "; the first error is at " + script.first_shared_error();
  const std::string_view where = script.without_baseline() ? "" : " on both servers";
  if (script.stopped_early()) {
    return Inconclusive("the script stopped before its end$1$0", first_error, where);
  }
  for (const char* purpose : {"temporary tables", "writes", "work"}) {
    const auto found = script.attempts().find(purpose);
    if (found == script.attempts().end() || found->second.failed() == 0) continue;
    const v1::Attempts& attempts = found->second;
    // A test of error handling has failures on purpose, but also successes of the same kind.
    if (found->first == "work" ? 2 * attempts.failed() < attempts.run()
                               : attempts.failed() < attempts.run()) {
      continue;
    }
    return Inconclusive("the script did not get to its work: $0 of $1 for its $2 failed$4$3",
                        attempts.failed(), Counted(attempts.run(), "statement"), purpose,
                        first_error, where);
  }
  if (!script.global_tables_made_local().empty()) {
    return Inconclusive(
        "the script's global temporary tables were made local ones on the $0, so they were not "
        "tested; give the servers an extension that has them (--extension), or on a running server "
        "load it "
        "(--session-sql)",
        absl::StrJoin(script.global_tables_made_local(), " and the "));
  }
  if (script.statements_with_unchecked_commits() > 0) {
    return Inconclusive("the tables could not be checked after the commits of $0, first at $1",
                        Counted(script.statements_with_unchecked_commits(), "statement"),
                        script.first_unchecked_commit());
  }
  if (!script.baseline_violation().empty())
    return {v1::VERDICT_PASS, "the results differ only because " + script.baseline_violation()};
  const std::string errors =
      script.shared_errors() == 0
          ? ""
          : absl::StrCat("; ", script.shared_errors(), " of them failed", where);
  if (script.without_baseline()) {
    if (script.commits_checked() == 0) {
      return Inconclusive(
          "there is no baseline to compare with, and no commit had a DELETE ROWS table to check$0",
          first_error);
    }
    return Rule(v1::VERDICT_PASS, "no new violation in the $0 of $1$2",
                Counted(script.commits_checked(), "checked commit"),
                Counted(script.statements(), "statement"), errors);
  }
  if (script.compared() == 0) {
    return Inconclusive("every statement failed on both servers or varied from run to run$0",
                        first_error);
  }
  return Rule(v1::VERDICT_PASS, "the target gave the baseline's results for $0$1$2",
              Counted(script.statements(), "statement"), errors,
              script.commits_checked() == 0 ? ""
                                            : "; its tables were checked after " +
                                                  Counted(script.commits_checked(), "commit"));
}

}  // namespace pgresidue
