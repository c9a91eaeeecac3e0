#include "verifier/steer/guide.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "verifier/statements/catalog.h"

namespace pgresidue {
namespace {

// The rest go to the other code of the changed functions, and to that for temporary tables.
constexpr double kShareOfChangedCode = 0.75;
// One that costs more, in steps, is not worth running again and again.
constexpr int kMostCost = 1500;

int CostOf(const v1::Step& step) {
  int cost = 1;
  for (const v1::Part& part : step.parts()) cost += part.loop().count();
  return cost;
}

}  // namespace

v1::KeptScenario Guide::Entry::Kept() const {
  v1::KeptScenario kept;
  kept.mutable_scenario()->mutable_steps()->Assign(scenario->steps().begin(),
                                                   scenario->steps().begin() + length);
  kept.set_step(step);
  return kept;
}

void Guide::Learn(const v1::Scenario& scenario, const History& history) {
  if (history.edges.empty() || NeedsReplicas(scenario)) return;
  // The cost up to each settled step that has run.
  std::map<int, int> costs;
  for (int i = 0, cost = 0; i < std::ssize(history.steps); ++i) {
    cost += CostOf(scenario.steps(i));
    if (scenario.steps(i).settled() && cost <= kMostCost) costs[i] = cost;
  }
  std::shared_ptr<const v1::Scenario> copy;
  std::map<int, std::shared_ptr<Entry>> by_step;
  for (const auto& [edge, step] : history.edges) {
    const auto end = costs.lower_bound(step);
    if (end == costs.end()) continue;
    Record& record = edges_[edge.slot];
    record.interest = edge.interest;
    ++record.scenarios;
    if (record.cheapest && 4 * end->second >= 3 * record.cheapest->cost) continue;
    if (!copy) copy = std::make_shared<const v1::Scenario>(scenario);
    std::shared_ptr<Entry>& entry = by_step[step];
    if (!entry) entry = std::make_shared<Entry>(Entry{copy, step, end->first + 1, end->second});
    record.cheapest = entry;
  }
}

std::vector<std::pair<double, Guide::Entry*>> Guide::Weigh(Interest interest) const {
  std::map<Entry*, int> rarest;
  for (const auto& [slot, record] : edges_) {
    if (record.interest != interest) continue;
    int& scenarios = rarest.emplace(record.cheapest.get(), record.scenarios).first->second;
    scenarios = std::min(scenarios, record.scenarios);
  }
  // What is added to a scenario costs about so much, however short it is.
  constexpr int kCostOfExtending = 40;
  std::vector<std::pair<double, Entry*>> weights;
  weights.reserve(rarest.size());
  for (const auto& [entry, scenarios] : rarest) {
    weights.emplace_back(
        std::pow(scenarios + entry->turns + 2, -1.5) / (entry->cost + kCostOfExtending), entry);
  }
  return weights;
}

v1::KeptScenario Guide::Choose() {
  auto weights =
      Weigh(std::bernoulli_distribution(kShareOfChangedCode)(random_) ? Interest::kChanged
                                                                      : Interest::kTemporaryTables);
  if (weights.empty()) weights = Weigh(edges_.begin()->second.interest);
  const auto chances = std::views::keys(weights);
  Entry& entry =
      *weights[std::discrete_distribution<size_t>(chances.begin(), chances.end())(random_)].second;
  ++entry.turns;
  return entry.Kept();
}

std::vector<v1::KeptScenario> Guide::Best(size_t most) const {
  std::vector<v1::KeptScenario> best;
  std::set<const Entry*> taken;
  for (const Interest interest : {Interest::kChanged, Interest::kTemporaryTables}) {
    auto weights = Weigh(interest);
    std::ranges::sort(weights, std::greater());
    for (const auto& [weight, entry] : weights) {
      if (best.size() < most && taken.insert(entry).second) best.push_back(entry->Kept());
    }
  }
  return best;
}

}  // namespace pgresidue
