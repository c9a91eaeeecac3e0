#include "verifier/generate/schedule.h"

#include <algorithm>

namespace pgresidue {
namespace {

// A kind that is on in fewer scenarios than this is kept rare because servers tend to get it wrong,
// which ends the scenario. Each gets a scenario of its own.
constexpr int kRarePercent = 5;
constexpr int kMostBroadScenarios = 6;
constexpr int kAttemptsForOneKind = 16;
// Those with global tables are this far apart, or examining an implementation's own bugs would hold
// up all the rest.
constexpr int kStride = 4;

KindNames KindsIn(const v1::Scenario& scenario) {
  KindNames kinds;
  for (const v1::Step& step : scenario.steps()) {
    for (const std::string_view kind : KindsOf(step)) kinds.emplace(kind);
  }
  return kinds;
}

}  // namespace

Schedule::Schedule(uint64_t seed, SearchSpace space) : seed_(seed), space_(std::move(space)) {
  for (int round = 0; round < kMostBroadScenarios; ++round) {
    KindNames wished = Missing();
    for (const StepKind& kind : AllStepKinds()) {
      if (kind.percent_on < kRarePercent || kind.may_end_session)
        wished.erase(std::string(kind.name));
    }
    if (!wished.empty()) KeepBest({wished, 70, /*global=*/round == 2 || round == 4}, 3);
  }
  KindNames replicated = Missing();
  std::erase_if(replicated, [](const std::string& name) { return !FindKind(name)->replicated; });
  if (!replicated.empty() && space_.local_tables) KeepBest({replicated, 40}, kAttemptsForOneKind);
  const auto broad = std::ssize(opening_);
  for (const std::string& kind : Missing()) {
    // A short scenario is enough for most kinds.
    for (const auto& [steps, global] : {std::pair(8, false), {8, true}, {40, false}, {40, true}}) {
      if (!kinds_.contains(kind)) KeepBest({{kind}, steps, global}, kAttemptsForOneKind);
    }
  }
  // One that needs another kind's step just before it may have had bad luck.
  for (const std::string& kind : Missing()) {
    if (std::ranges::any_of(FindKind(kind)->builds_on,
                            [&](const std::string& other) { return kinds_.contains(other); }))
      KeepBest({{kind}, 80}, 2 * kAttemptsForOneKind);
  }
  const auto is_local = [](const v1::Scenario& each) {
    return !KindsIn(each).contains("global-table");
  };
  unspaced_ = static_cast<int>(
      std::stable_partition(opening_.begin() + broad, opening_.end(), is_local) - opening_.begin());
}

KindNames Schedule::Missing() const {
  KindNames missing;
  for (const StepKind& kind : AllStepKinds()) {
    if (!kind.arranges && space_.kinds.contains(kind.name) && !kinds_.contains(kind.name)) {
      missing.emplace(kind.name);
    }
  }
  return missing;
}

void Schedule::KeepBest(const Wish& wish, int attempts) {
  v1::Scenario best;
  std::ptrdiff_t most = 0;
  for (; attempts > 0 && most < std::ssize(wish.kinds); --attempts) {
    v1::Scenario scenario = GenerateWith(wish, seed_, attempts_++, space_);
    const auto count = std::ranges::count_if(
        KindsIn(scenario), [&](const std::string& kind) { return wish.kinds.contains(kind); });
    if (count <= most) continue;
    most = count;
    best = std::move(scenario);
  }
  if (most == 0) return;
  kinds_.merge(KindsIn(best));
  opening_.push_back(std::move(best));
}

v1::Scenario Schedule::At(int64_t number) const {
  if (number < unspaced_) return opening_[number];
  const int64_t later = number - unspaced_;
  if (number < opening_size() && later % kStride == kStride - 1)
    return opening_[unspaced_ + later / kStride];
  return GenerateScenario(seed_, number, space_);
}

int Schedule::opening_size() const {
  return unspaced_ + kStride * (static_cast<int>(opening_.size()) - unspaced_);
}

}  // namespace pgresidue
