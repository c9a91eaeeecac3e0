#include "verifier/shrink/shrink.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "verifier/model/loops.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/shrink/edits.h"
#include "verifier/shrink/features.h"
#include "verifier/shrink/folding.h"

namespace pgresidue {
namespace {

bool Observes(const Prediction& prediction) {
  return std::ranges::any_of(prediction.steps,
                             [](const Expectation& each) { return !each.observations.empty(); });
}

class Shrinker {
 public:
  Shrinker(Counterexample& best, const ShrinkOptions& options) : best_(best), options_(options) {}

  absl::Status Run() {
    tried_.insert(Hash(scenario()));
    int before = 0;
    do {
      before = successes_;
      Try(InTurns(scenario()));
      FocusCheck();
      NarrowFamilies();
      Try(OnOneConnection(scenario()));
      RemoveSteps();
      RemoveParts();
      SimplifySteps();
      TryEach(WithPlainerTables);
      ReplaceSettings();
      NarrowLoops();
      TryEach(Folded);
      Try(Unroll(scenario()));
    } while (successes_ > before && !finished_);
    return status_;
  }

 private:
  const v1::Scenario& scenario() const { return best_.scenario; }
  int size() const { return scenario().steps_size(); }

  static size_t Hash(const v1::Scenario& scenario) {
    return std::hash<std::string>()(scenario.SerializeAsString());
  }

  // Removing a plain first use of a global table can turn a later statement into one, which an
  // implementation may get wrong for a reason of its own.
  bool AddsFirstUse(const v1::Scenario& candidate, const Prediction& prediction) const {
    const Features had = FeaturesOf(scenario(), best_.prediction);
    return std::ranges::any_of(FeaturesOf(candidate, prediction), [&](const std::string& feature) {
      return absl::StartsWith(feature, kFirstUseFeature) && !had.contains(feature);
    });
  }

  bool Try(v1::Scenario candidate) {
    if (!finished_ && std::chrono::steady_clock::now() > options_.deadline) {
      status_ = absl::DeadlineExceededError("shrinking ran out of time");
      finished_ = true;
    }
    if (finished_) return false;
    candidate = Repair(std::move(candidate));
    if (candidate.steps().empty() || !tried_.insert(Hash(candidate)).second) return false;
    Prediction prediction = *Predict(candidate);
    if (AddsFirstUse(candidate, prediction)) return false;
    // Rows or sizes can be wrong only where they are looked at.
    if (best_.violation.observation && !Observes(prediction)) return false;
    auto shown = options_.shows_bug(std::move(candidate), std::move(prediction));
    if (!shown.ok()) {
      status_ = shown.status();
      finished_ = true;
    }
    if (!shown.ok() || !*shown) return false;
    best_ = **std::move(shown);
    tried_.insert(Hash(scenario()));
    ++successes_;
    finished_ = options_.good_enough(best_);
    return true;
  }

  void TryEach(std::vector<v1::Scenario> (*edits)(const v1::Scenario&)) {
    const auto succeeds = [&](const v1::Scenario& candidate) { return Try(candidate); };
    while (std::ranges::any_of(edits(scenario()), succeeds)) {
    }
  }

  // Looks only where the wrong result was.
  void FocusCheck() {
    if (!best_.violation.observation) return;
    const Observation& wrong =
        best_.prediction.steps.back().observations[*best_.violation.observation];
    v1::Step check = scenario().steps(size() - 1);
    const v1::Part part = Round(check.parts(wrong.part), wrong.round);
    check.clear_parts();
    *check.add_parts() = part;
    if (check.group() == 0) Try(Splice(scenario(), size() - 1, size(), {check}));
  }

  // Halves first, then ever shorter runs, from the end so that what a step needs is still there.
  void RemoveSteps() {
    for (int length = size() / 2; length >= 1; length = length == 1 ? 0 : (length + 1) / 2) {
      for (int end = size() - 1; end > 0; end = std::min(end - length, size() - 1)) {
        Try(Splice(scenario(), std::max(0, end - length), end));
      }
    }
    Try(Splice(scenario(), size() - 1, size()));
  }

  void RemoveParts() {
    for (int i = size() - 1; i >= 0; --i) {
      for (int part = i < size() ? scenario().steps(i).parts_size() - 1 : -1; part >= 0; --part) {
        if (i >= size() || scenario().steps(i).parts_size() <= std::max(1, part)) continue;
        v1::Scenario candidate = scenario();
        candidate.mutable_steps(i)->mutable_parts()->DeleteSubrange(part, 1);
        Try(std::move(candidate));
      }
    }
  }

  void SimplifySteps() {
    for (int i = size() - 1; i >= 0; i = std::min(i, size()) - 1) {
      for (const std::vector<v1::Step>& plainer : PlainerSteps(scenario().steps(i))) {
        if (Try(Splice(scenario(), i, i + 1, plainer))) break;
      }
    }
  }

  // A lowered threshold and more tables come to the same, and tables need no particular patch.
  void ReplaceSettings() {
    for (int i = size() - 1; i >= 0; i = std::min(i, size()) - 1) {
      const v1::Step& step = scenario().steps(i);
      if (step.parts_size() != 1 || step.parts(0).kind() != "setting") continue;
      const v1::Step tables = Bystanders(scenario(), 2);
      if (!Try(Splice(scenario(), i, i + 1, {tables}))) {
        Try(Splice(Splice(scenario(), i, i + 1), 0, 0, {tables}));
      }
    }
  }

  // Cuts ever smaller pieces from each end of `range`, while `with` gives scenarios that show the
  // bug. Each try of a long loop is dear, so it stops within an eighth of the least.
  template <class With>
  void Narrow(v1::Range range, With with) {
    for (const int count : {1, 2}) {
      if (range.count() <= count) return;
      if (Try(with(Span(range.first(), count))) ||
          Try(with(Span(range.first() + range.count() - count, count)))) {
        return;
      }
    }
    for (const bool from_front : {false, true}) {
      for (int cut = range.count() / 2; cut > 0 && cut >= range.count() / 8;) {
        const v1::Range rest = Span(range.first() + (from_front ? cut : 0), range.count() - cut);
        if (Try(with(rest))) {
          range = rest;
          cut = std::min(cut, range.count() / 2);
        } else {
          cut /= 2;
        }
      }
    }
  }

  // Comes early, because it makes every later try cheaper.
  void NarrowFamilies() {
    for (const auto& [pattern, members] : FamiliesOf(scenario())) {
      const auto with = [&](const v1::Range& kept) {
        return NarrowFamily(scenario(), pattern, kept);
      };
      if (!Try(with(Span(0, 0)))) Narrow(members, with);
    }
  }

  void NarrowLoops() {
    for (int i = size() - 1; i >= 0; i = std::min(i, size()) - 1) {
      const v1::Scenario whole = scenario();
      const v1::Step& step = whole.steps(i);
      if (step.parts_size() != 1 || !step.parts(0).has_loop() ||
          step.parts(0).kind() == "create-table")
        continue;
      Narrow(step.parts(0).loop(), [&](const v1::Range& kept) {
        v1::Scenario candidate = whole;
        // Where the number is not used, only the count matters.
        const bool numbered = absl::StrContains(step.parts(0).sql(), kLoopVariable);
        *candidate.mutable_steps(i)->mutable_parts(0)->mutable_loop() =
            numbered ? kept : Span(1, kept.count());
        return candidate;
      });
    }
  }

  Counterexample& best_;
  const ShrinkOptions& options_;
  std::set<size_t> tried_;
  int successes_ = 0;
  bool finished_ = false;
  absl::Status status_;
};

}  // namespace

absl::Status Shrink(Counterexample& example, const ShrinkOptions& options) {
  return Shrinker(example, options).Run();
}

}  // namespace pgresidue
