#include "verifier/check/check.h"

#include "absl/strings/ascii.h"

namespace pgresidue {

// Each is defined by a file of this folder.
Property NoCrash();
Property SessionIsolation();
Property EmptyAfterCommit();
Property NoLostRows();
Property NothingLeftBehind();
Property NoWraparound();
Property ReplicasAgree();
Property SameOutcome();
Property NoWarning();
Property StorageReset();
Property SpaceReclaimed();

const std::vector<Property>& AllProperties() {
  const auto compared = [](std::string_view name, std::string_view rule) -> Property {
    return {name, rule, [](const StepTrial&) { return std::optional<Violation>(); },
            [](const StepTrial&) { return 0; }};
  };
  static const auto* const properties = new std::vector<Property>{
      NoCrash(),
      SessionIsolation(),
      EmptyAfterCommit(),
      NoLostRows(),
      NothingLeftBehind(),
      NoWraparound(),
      ReplicasAgree(),
      SameOutcome(),
      NoWarning(),
      StorageReset(),
      SpaceReclaimed(),
      compared(kSameAsBaseline, "Each statement gives the same result as on the baseline."),
      compared(kSameAsTwin, "Each statement gives the same result as on plainer tables."),
  };
  return *properties;
}

const Property* FindProperty(std::string_view name) {
  for (const Property& property : AllProperties()) {
    if (property.name == name) return &property;
  }
  return nullptr;
}

StepTrial TrialOf(int step, const v1::Scenario& scenario, const Prediction& prediction,
                  const History& history) {
  return {step,   scenario.steps(step), prediction.steps[step], history.steps[step], prediction,
          history};
}

namespace {

std::optional<Violation> CheckStep(const StepTrial& trial, const Skipped& skipped, bool lesser) {
  for (const Property& property : AllProperties()) {
    if (property.only_when_strict != lesser || skipped.contains(property.name)) continue;
    std::optional<Violation> violation = property.check(trial);
    if (!violation) continue;
    violation->property = property.name;
    violation->step = trial.index;
    violation->moment = trial.outcome.moment;
    return violation;
  }
  return std::nullopt;
}

bool EndedRightly(const StepTrial& trial) {
  return trial.outcome.end == Outcome::End::kAnswered &&
         trial.expectation.Allows(trial.outcome.sqlstate);
}

}  // namespace

bool EndsScenario(const StepTrial& trial, const Skipped& skipped) {
  return !EndedRightly(trial) || CheckStep(trial, skipped, /*lesser=*/false);
}

std::vector<Violation> Check(const v1::Scenario& scenario, const Prediction& prediction,
                             const History& history, const Skipped& skipped) {
  if (history.steps.empty()) return {};
  const auto first_of = [&](bool lesser) -> std::optional<Violation> {
    for (int step = 0; step < std::ssize(history.steps); ++step) {
      const StepTrial trial = TrialOf(step, scenario, prediction, history);
      if (auto violation = CheckStep(trial, skipped, lesser)) return violation;
    }
    return std::nullopt;
  };
  // What came after the last step should have succeeded, and counts as part of that step.
  const StepTrial last =
      TrialOf(static_cast<int>(history.steps.size()) - 1, scenario, prediction, history);
  const Expectation success;
  const bool has_aftermath = history.aftermath && last.outcome.end == Outcome::End::kAnswered;
  const StepTrial ending = has_aftermath ? StepTrial{last.index,         last.step,  success,
                                                     *history.aftermath, prediction, history}
                                         : last;

  std::optional<Violation> first = first_of(/*lesser=*/false);
  // After a wrong outcome anything may follow, but for a crash.
  if (!first && EndedRightly(last)) first = CheckStep(ending, skipped, /*lesser=*/false);
  // What an ended session has left is explained by the error that it logged on its way out.
  if (first && has_aftermath && first->sqlstate == kLeftBehindSqlstate) {
    const std::optional<Violation> logged = CheckStep(ending, skipped, /*lesser=*/false);
    if (logged && logged->property == kNoWarning) first = logged;
  }
  std::vector<Violation> found;
  if (first) found.push_back(*first);
  if (!history.crash.empty() && !(first && first->IsCrashOrHang())) {
    const std::optional<Violation> crash = CheckStep(ending, skipped, /*lesser=*/false);
    if (crash && crash->IsCrashOrHang()) found.push_back(*crash);
  }
  if (const auto note = found.empty() ? first_of(/*lesser=*/true) : std::nullopt) {
    found.push_back(*note);
  }
  return found;
}

std::string WordsOf(std::string_view message) {
  std::string words;
  bool quoted = false;
  for (const char c : message) {
    quoted ^= c == '"';
    if (!quoted && (absl::ascii_isalpha(c) || c == ' ')) words += c;
  }
  return words;
}

OtherCause OtherCauseOf(std::string_view sqlstate) {
  if (sqlstate == "53100") return OtherCause::kMachine;
  // This one is for the server's own pools, such as its local buffers.
  if (sqlstate == "53000") return OtherCause::kNone;
  // Lack of a resource, an operator's action or a timeout, a failing disk, or a lock that others
  // hold.
  for (const std::string_view start :
       {"53", "57", "08", "40", "58030", "55P03", "25P03", "25P04"}) {
    if (sqlstate.starts_with(start)) return OtherCause::kShortage;
  }
  return OtherCause::kNone;
}

std::string_view InWords(Moment moment) {
  switch (moment) {
    case Moment::kSessionEnd:
      return " as a session ended.";
    case Moment::kTidying:
      return " as the scenario's tables were dropped.";
    case Moment::kUnprompted:
      return " in the server's log, after every statement was answered.";
    case Moment::kStep:
      break;
  }
  return ".";
}

}  // namespace pgresidue
