#include "report/phrases.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "report/format.h"
#include "report/kinds.h"

namespace pgresidue::report {

std::string Outcome(const v1::Run& run) {
  const bool finished = run.state() == v1::Run::STATE_FINISHED;
  if (run.verdict() == v1::VERDICT_PASS) return std::string(TraitsOf(run.spec()).passed);
  return absl::AsciiStrToUpper(
      EnumWord(finished ? v1::Verdict_Name(run.verdict()) : v1::Run::State_Name(run.state())));
}

std::string Shards(const v1::Run& run) {
  const v1::Shard& shard = run.spec().verification().shard();
  if (shard.count() > 0) {
    return absl::StrCat("only shard ", shard.index(), " of ", shard.count(),
                        "; `runs merge` gives the whole search's verdict");
  }
  if (!run.has_merged()) return "";
  return absl::StrCat(Grouped(run.merged().completed_size()), " of ", Grouped(run.merged().count()),
                      " completed");
}

std::string Compared(const v1::Stats& stats) {
  if (stats.statements_compared() == 0) return "";
  const auto checks = [&](const char* property) {
    return Grouped(stats.checks_by_property().contains(property)
                       ? stats.checks_by_property().at(property)
                       : 0);
  };
  return absl::StrCat(checks("same-as-baseline"), " results compared with the baseline's, and ",
                      checks("same-as-twin"), " with the twin's");
}

std::string Steered(const v1::Run& run) {
  if (run.stats().scenarios_steered() == 0) return "";
  const int kept = run.evidence().starting_corpus();
  return absl::StrCat(
      Counted(run.stats().scenarios_steered(), "scenario"),
      " made from ones that had reached new code",
      kept == 0 ? "" : absl::StrCat(", starting with ", Grouped(kept), " of earlier runs"));
}

std::string Disturbed(const v1::Stats& stats, bool by_kind) {
  std::int64_t landed = 0;
  std::vector<std::string> kinds;
  for (const auto& [kind, tried] : Sorted(stats.disturbances_tried())) {
    const std::int64_t count =
        stats.disturbances_landed().contains(kind) ? stats.disturbances_landed().at(kind) : 0;
    landed += count;
    kinds.push_back(absl::StrCat(kind, " ", Grouped(count), " of ", Grouped(tried)));
  }
  if (kinds.empty()) return "";
  return absl::StrCat(Counted(landed, "disturbance"), " took effect",
                      by_kind ? ": " + absl::StrJoin(kinds, ", ") : "");
}

std::vector<std::string> Gaps(const v1::Run& run, bool all) {
  std::vector<std::string> gaps;
  const v1::Stats& stats = run.stats();
  if (const auto& kinds = run.evidence().step_kinds_not_run(); !kinds.empty()) {
    constexpr int kMostNamed = 25;
    const auto named = kinds.begin() + std::min(kinds.size(), kMostNamed);
    gaps.push_back(absl::StrCat(
        "never ran: ", absl::StrJoin(kinds.begin(), named, ", "),
        named == kinds.end() ? "" : absl::StrCat(" and ", kinds.end() - named, " more")));
  }
  if (stats.scenarios_ended_early() > 0) {
    gaps.push_back(
        absl::StrCat(Counted(stats.scenarios_ended_early(), "scenario"), " stopped at a finding"));
  }
  if (all && stats.violations_not_shrunk() > 0) {
    gaps.push_back(
        absl::StrCat(Counted(stats.violations_not_shrunk(), "violation"),
                     " looked like a finding already made, and got no repro of its own"));
  }
  return gaps;
}

std::vector<std::string> Incidents(const v1::Run& run) {
  std::vector<std::string> lines;
  for (const v1::Incident& incident : run.evidence().let_go()) {
    const std::int64_t number = incident.scenario_number();
    lines.push_back(absl::StrCat(number < 0 ? "a probe" : absl::StrCat("scenario ", number), ": ",
                                 incident.description()));
  }
  if (const std::int64_t more = run.stats().incidents() - std::ssize(lines); more > 0) {
    lines.push_back(absl::StrCat("and ", Grouped(more), " more"));
  }
  return lines;
}

}  // namespace pgresidue::report
