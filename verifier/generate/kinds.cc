#include "verifier/generate/kinds.h"

#include <algorithm>

#include "verifier/generate/dice.h"
#include "verifier/generate/indexes.h"

namespace pgresidue {

std::vector<const StepKind*> DrawKinds(const SearchSpace& space, const Order& order) {
  const bool global = order.global;
  int density = order.size.tables > 100 ? 40 : dice::OneOf({40, 100, 100, 170});
  // What is wanted may build on any other kind.
  if (!order.wanted.empty()) density = 250;
  // Nothing is compared after a failure, so most scenarios have none.
  const bool fails = order.size.tables <= 100 && !order.sweeps && dice::Percent(50);
  const bool extends = !order.inherited.empty();
  const bool has_opaque =
      order.inherited.contains("constrained-table") || dice::Percent(order.for_twin ? 70
                                                                     : order.sweeps ? 30
                                                                                    : 10);
  KindNames on;
  for (const StepKind& kind : AllStepKinds()) {
    int percent = kind.percent_on >= 50 ? kind.percent_on : kind.percent_on * density / 100;
    if (global && (kind.name == "second-connection" || kind.name == "reconnect")) percent = 45;
    if (kind.Fails()) percent = fails ? kind.percent_on : 0;
    if (kind.opaque) percent = has_opaque ? 65 : 0;
    if (order.sweeps && !kind.opaque && !kind.disturbs && percent >= 10 &&
        (kind.role == StepKind::Role::kDefinition || kind.form == StepKind::Form::kShape))
      percent = std::max(percent, kind.form == StepKind::Form::kShape ? 25 : 50);
    if (order.sweeps && kind.form == StepKind::Form::kDisturbance && !kind.Fails())
      percent = 2 * kind.percent_on;
    if (extends && !kind.opaque && !kind.disturbs && percent >= 10 &&
        kind.role == StepKind::Role::kDefinition)
      percent = 85;
    if (order.for_twin && !kind.opaque) percent = !kind.twin ? 0 : kind.disturbs ? 40 : percent;
    if (!order.wanted.empty() && (kind.percent_on < 20 || kind.Fails())) percent = 0;
    if (order.wanted.contains(kind.name) || space.favoured.contains(kind.name)) percent = 100;
    if (order.replicated && kind.replicated)
      percent = space.kinds.contains("replicated-write") ? 100 : 0;
    // The subscriber would lack a permanent table, and restarts and publications meet its own.
    if (order.replicated ? kind.access > Access::kShared && !kind.replicated : kind.replicated)
      percent = 0;
    if (!dice::Percent(percent) || !space.kinds.contains(kind.name)) continue;
    on.insert(kind.name);
    if (!kind.opaque && !kind.disturbs && kind.name != "constrained-table") continue;
    for (const std::string& other : kind.builds_on) {
      on.insert(other);
      on.insert(FindKind(other)->builds_on.begin(), FindKind(other)->builds_on.end());
    }
  }
  if (order.for_twin) on.insert({"read-back", "update-value", "repeated-steps", "begin"});
  // What a failure leaves behind shows through an index, or in buffers that have held other pages.
  if (fails && order.wanted.empty() && !order.replicated && dice::Percent(60))
    on.insert({"small-buffers", "evicted-buffers", "primary-key", "index-scan"});
  if (order.sweeps)
    on.insert({"surrounded-change", "repeated-steps", "read-back", "preserve-rows", "analyze"});
  if (order.sweeps && !order.for_twin)
    on.insert({"read-catalogs", "read-sequences", "prepared-query"});
  if (extends) on.insert({"surrounded-change", "create-index", "read-back", "begin"});
  on.insert(order.inherited.begin(), order.inherited.end());
  if (order.inherited.contains("spgist-index")) {
    for (const char* name : kPageFillers) on.erase(name);
  } else if (extends) {
    // What it goes on from may have filled pages.
    if (order.inherited.contains("copy") ||
        std::ranges::any_of(kPageFillers,
                            [&](const char* name) { return order.inherited.contains(name); }))
      on.erase("spgist-index");
  }
  std::vector<const StepKind*> kinds;
  for (const StepKind& kind : AllStepKinds()) {
    if (on.contains(kind.name) && space.kinds.contains(kind.name)) kinds.push_back(&kind);
  }
  return kinds;
}

}  // namespace pgresidue
