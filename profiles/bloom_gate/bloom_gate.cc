// Our patch: at commit, truncate only the tables that the transaction may have touched.

#include <cmath>

#include "absl/strings/substitute.h"
#include "pgresidue/v1/evidence.pb.h"
#include "postgres/client/connection.h"
#include "profiles/profile.h"
#include "re2/re2.h"

namespace pgresidue {

Profile::Preset PublishedPreset();

namespace {

void CountCommit(const Notice& notice, v1::Stats& stats) {
  static const RE2 commit(R"(^on-commit truncation: listed (\d+), selected \d+, skipped (\d+))");
  static const RE2 filter(
      R"(^Filter of (\d+) bits and (\d+) hashes held (\d+) relations; (\d+) of (\d+))");
  int listed = 0;
  int skipped = 0;
  if (!RE2::PartialMatch(notice.message, commit, &listed, &skipped)) return;
  v1::GateTrace& trace = *stats.mutable_gate_trace();
  trace.set_commits(trace.commits() + 1);
  trace.set_listed(trace.listed() + listed);
  trace.set_skipped(trace.skipped() + skipped);

  double bits = 0;
  double hashes = 0;
  double held = 0;
  int matched = 0;
  int others = 0;
  if (!RE2::PartialMatch(notice.detail, filter, &bits, &hashes, &held, &matched, &others) ||
      bits == 0)
    return;
  trace.set_other_tables(trace.other_tables() + others);
  trace.set_false_positives(trace.false_positives() + matched);
  trace.set_predicted_false_positives(trace.predicted_false_positives() +
                                      others *
                                          std::pow(1 - std::exp(-hashes * held / bits), hashes));
}

std::string TracedSkips(const v1::Stats& stats) {
  const v1::GateTrace& trace = stats.gate_trace();
  if (trace.skipped() == 0) return "";
  return absl::Substitute("the gate's trace reported $0 of $1 listed tables skipped",
                          trace.skipped(), trace.listed());
}

}  // namespace

Profile BloomGate() {
  // The values cross the gate's threshold and saturate its filter.
  return {.settings = {{"on_commit_filter", {"on", "on", "off"}},
                       {"on_commit_filter_hashes", {"1", "2", "3", "10"}},
                       {"on_commit_filter_size", {"8", "16", "128", "1kB", "64kB", "1MB"}},
                       {"on_commit_filter_threshold", {"0", "1", "2", "3", "5", "10"}},
                       {"on_commit_quiet_locks", {"on", "off"}},
                       {"on_commit_reset_btree", {"on", "off"}},
                       {"on_commit_skip_empty", {"on", "off"}},
                       {"temp_buffers_lookup", {"on", "off"}},
                       {"temp_forks_cache", {"on", "off"}}},
          .series = {{"the bloom gate", "patches", 18, "seeded_fault",
                      "on_commit_filter on_commit_skip_empty temp_buffers_lookup temp_forks_cache "
                      "on_commit_reset_btree"}},
          .trace = {{"gate-trace", "trace_on_commit_filter", "SHOW trace_on_commit_filter",
                     CountCommit, TracedSkips}},
          .preset = PublishedPreset()};
}

}  // namespace pgresidue
