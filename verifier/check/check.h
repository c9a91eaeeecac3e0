#pragma once

// Judges a history against the model's prediction. Everything here is pure.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pgresidue/v1/finding.pb.h"
#include "verifier/execute/history.h"
#include "verifier/model/prediction.h"

namespace pgresidue {

// The names of properties, and of step kinds, that the user has left out.
using Skipped = std::set<std::string, std::less<>>;

inline constexpr char kNoWarning[] = "no-warning";
// These two need a second run, so verifier/compare checks them.
inline constexpr char kSameAsBaseline[] = "same-as-baseline";
inline constexpr char kSameAsTwin[] = "same-as-twin";
inline constexpr char kReplicasAgree[] = "replicas-agree";

// Whether something other than the server's code could give the same result.
enum class OtherCause {
  kNone,
  kTransient,  // A slow or disturbed machine could, once. It is the server's if it recurs.
  kShortage,   // A machine that lacks something could, each time. Only a baseline can tell.
  kMachine,    // The machine's: it lacks room, which no baseline can tell otherwise.
  kStarved,    // The machine kept the server's process from running.
};

// How a step's result differs from the baseline's or the twin's.
struct Mismatch {
  enum class Aspect : uint8_t { kOutcome, kCount, kRows, kAmount, kWarning };

  Aspect aspect = Aspect::kOutcome;
  // The right SQLSTATE, count of rows, or greatest amount; or all the right rows, a line each.
  std::string right;
  bool ordered = false;
  v1::Difference shown;
};

struct Violation {
  std::string_view property;
  int step = 0;
  // Which of the step's observations is wrong, if one is.
  std::optional<int> observation;
  std::string sqlstate;
  // With the property, tells one kind of wrong result from another. It has no name or number of
  // the scenario's, so that it survives shrinking.
  std::string symptom;
  // An unexpected error's message, likewise without names and numbers.
  std::string words;
  std::string expected;
  std::string seen;
  std::string summary;
  OtherCause other_cause = OtherCause::kNone;
  Moment moment = Moment::kStep;
  std::optional<Mismatch> mismatch;

  // Whether it is a difference from what the baseline gives.
  bool IsAgainstBaseline() const {
    return property == kSameAsBaseline || (property == kReplicasAgree && mismatch);
  }
  bool IsHang() const { return symptom == "hang"; }
  bool IsCrashOrHang() const { return property == "no-crash"; }
  bool SameSymptom(const Violation& other) const {
    return property == other.property && symptom == other.symptom;
  }
};

// One step of a scenario that has been run.
struct StepTrial {
  int index;
  const v1::Step& step;
  const Expectation& expectation;
  const Outcome& outcome;
  const Prediction& prediction;
  const History& history;
};

struct Property {
  std::string_view name;
  // What must hold, in Markdown, for the manual.
  std::string_view rule;
  // Sets all of the violation but its property and step.
  std::optional<Violation> (*check)(const StepTrial& trial);
  // How many results of this step it compares.
  int (*count)(const StepTrial& trial);
  // Whether a violation fails a run only when the run is strict.
  bool only_when_strict = false;
};

// In the order in which they are tried on each step.
const std::vector<Property>& AllProperties();
const Property* FindProperty(std::string_view name);

StepTrial TrialOf(int step, const v1::Scenario& scenario, const Prediction& prediction,
                  const History& history);

// Whether nothing after this step can be judged: it ended wrongly, or it violates a property that
// is not skipped and that matters even when not strict.
bool EndsScenario(const StepTrial& trial, const Skipped& skipped);

// The first violation of a property that is not skipped, and then the crash if the server also
// crashed. One that matters only when strict is returned only if there is no other, so that it
// never hides one.
std::vector<Violation> Check(const v1::Scenario& scenario, const Prediction& prediction,
                             const History& history, const Skipped& skipped);

// A message without its names and numbers.
std::string WordsOf(std::string_view message);

// Why an error of this SQLSTATE might not be the server's fault.
OtherCause OtherCauseOf(std::string_view sqlstate);

// Ends a sentence about something that did not happen in the step itself.
std::string_view InWords(Moment moment);

}  // namespace pgresidue
