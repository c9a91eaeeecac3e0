#include "verifier/probe/dialect.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace pgresidue {
namespace {

// Drafts of patches often refuse with XX000. Their words then tell a refusal from a failure, for
// which PostgreSQL's style guide has "could not".
bool IsRefusal(const Outcome& outcome) {
  if (outcome.ok() || OtherCauseOf(outcome.sqlstate) != OtherCause::kNone) return false;
  if (outcome.sqlstate != "XX000") return !outcome.sqlstate.starts_with("XX");
  return !outcome.message.starts_with("could not") && !absl::StrContains(outcome.message, "failed");
}

}  // namespace

Reading ReadChoice(const Choice& choice, int question, const History& history, bool had_violation) {
  const int last = static_cast<int>(history.steps.size()) - 1;
  if (last < question || !history.crash.empty()) return {{"broken"}};
  const Outcome& outcome = history.steps[question];
  if (!had_violation)
    return {{std::string(choice.may_wait && outcome.waited ? "waits" : choice.usual)}};
  if (last > question || outcome.end != Outcome::End::kAnswered) return {{"broken"}};
  if (!choice.if_empty.empty()) {
    return {{std::string(outcome.ok() && outcome.values[0].empty() ? choice.if_empty : "broken")}};
  }
  if (!IsRefusal(outcome)) return {{"broken"}};
  return {{"refused", outcome.sqlstate}, absl::StrCat(outcome.sqlstate, ": ", outcome.message)};
}

}  // namespace pgresidue
