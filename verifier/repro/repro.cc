#include "verifier/repro/repro.h"

#include <set>

#include "postgres/client/psql.h"
#include "verifier/model/model.h"
#include "verifier/repro/writers.h"

namespace pgresidue {
namespace {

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

}  // namespace

Repro WriteRepro(const Counterexample& example, const ReproContext& context) {
  const bool races = std::ranges::any_of(example.scenario.steps(), &v1::Step::concurrent);
  if (!races && !Interleaves(example.scenario)) return WritePsqlScript(example, context);
  if (auto script = races ? WritePgbenchScript(example, context) : std::nullopt) return *script;
  Repro spec = WriteIsolationSpec(example, context);
  if (const std::string tester = FindIsolationTester(); !tester.empty())
    spec.client.argv = {tester};
  return spec;
}

}  // namespace pgresidue
