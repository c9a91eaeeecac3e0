#include "server/history/state.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "report/names.h"

namespace pgresidue {

Occurrence OccurrenceIn(const v1::Run& run, int64_t id, const v1::Finding& finding) {
  return {.target = report::TargetIdentity(run),
          .source = report::HasNamedTarget(run) ? "" : report::TargetForFilters(run),
          .last_run = id,
          .known = finding.known()};
}

v1::FindingRecord::State StateOf(const Occurrence& occurrence) {
  if (occurrence.fixed_run != 0) return v1::FindingRecord::STATE_FIXED;
  return occurrence.known ? v1::FindingRecord::STATE_KNOWN : v1::FindingRecord::STATE_OPEN;
}

// A replay that fails in a new way may be showing the old bug under another name.
bool CanShowFixes(const v1::Run& run) {
  const auto& replayed = run.spec().finding_replay().findings();
  return !replayed.empty() && std::ranges::none_of(run.findings(), [&](const v1::Finding& finding) {
    return finding.fails_run() &&
           std::ranges::count(replayed, finding.fingerprint(), &v1::Finding::fingerprint) == 0;
  });
}

std::vector<Occurrence> AnsweredBy(const v1::Run& replay,
                                   const std::vector<Occurrence>& occurrences) {
  const Occurrence own = OccurrenceIn(replay, 0, {});
  std::vector<Occurrence> answered;
  for (const Occurrence& each : occurrences) {
    const bool are_unnamed = !own.source.empty() && !each.source.empty();
    if (each.target == own.target ||
        (are_unnamed && (each.source == own.source || &each == &occurrences.front())))
      answered.push_back(each);
  }
  return answered;
}

void SetStates(const std::vector<Occurrence>& occurrences, const std::string& only_target,
               v1::FindingRecord& record) {
  const bool is_narrowed = std::ranges::count(occurrences, only_target, &Occurrence::target) > 0;
  record.set_state(v1::FindingRecord::STATE_UNSPECIFIED);
  for (const Occurrence& each : occurrences) {
    v1::FindingRecord::Occurrence& shown = *record.add_occurrences();
    shown.set_target(each.target);
    shown.set_state(StateOf(each));
    shown.set_last_run(absl::StrCat("runs/", each.last_run));
    if (each.fixed_run != 0) shown.set_fixed_run(absl::StrCat("runs/", each.fixed_run));
    // The states are numbered from the worst.
    const bool is_worse =
        record.state() == v1::FindingRecord::STATE_UNSPECIFIED || shown.state() < record.state();
    if (!is_worse || (is_narrowed && each.target != only_target)) continue;
    record.set_state(shown.state());
    record.set_fixed_run(shown.fixed_run());
  }
}

}  // namespace pgresidue
