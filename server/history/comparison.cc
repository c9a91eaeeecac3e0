#include "server/history/comparison.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/util/message_differencer.h"

namespace pgresidue {
namespace {

// A run of an earlier release knows a finding by a former name.
bool HasLike(const google::protobuf::RepeatedPtrField<v1::Finding>& findings,
             const v1::Finding& finding) {
  return absl::c_any_of(findings, [&](const v1::Finding& each) {
    return each.fingerprint() == finding.fingerprint() || HasLike(each.other_forms(), finding) ||
           HasLike(finding.other_forms(), each) ||
           absl::c_linear_search(each.former_fingerprints(), finding.fingerprint()) ||
           absl::c_linear_search(finding.former_fingerprints(), each.fingerprint());
  });
}

// All that decides how the target behaves, as far as a run records it.
v1::Run TargetOf(const v1::Run& run) {
  v1::Run identity;
  const v1::ServerDescription& server = run.target();
  v1::ServerDescription& target = *identity.mutable_target();
  target.set_version(server.version());
  target.set_source_sha256(server.source_sha256());
  if (server.source_sha256().empty()) target.set_source(server.source());
  for (const auto& patch : server.patches()) target.add_patches()->set_sha256(patch.sha256());
  *target.mutable_extensions() = server.extensions();
  identity.set_setup_sha256(run.setup_sha256());
  v1::Subject& subject = *identity.mutable_spec()->mutable_subject() = run.spec().subject();
  subject.clear_target();
  subject.clear_patches();
  subject.clear_passed_over();
  subject.clear_setup_sql();
  subject.clear_baseline();
  subject.clear_base_ref();
  subject.clear_disposable();
  return identity;
}

// Why the later run's silence does not mean that the finding is fixed; empty if it may.
std::string WhyNotFixed(const v1::Finding& finding, const v1::Run& earlier, const v1::Run& later) {
  const bool is_replay = later.spec().has_finding_replay();
  // An install or a running server can change under the same name, which a replay may have shown.
  const bool may_have_changed = is_replay && later.target().source_sha256().empty();
  if (!may_have_changed &&
      google::protobuf::util::MessageDifferencer::Equals(TargetOf(earlier), TargetOf(later))) {
    return "tested the same build with the same settings";
  }
  if (later.verdict() != v1::VERDICT_PASS && later.verdict() != v1::VERDICT_FAIL) {
    return "is inconclusive: " + later.reason();
  }
  if (is_replay) {
    const auto& replayed = later.spec().finding_replay().findings();
    if (!HasLike(replayed, finding)) return "did not replay it";
    return later.evidence().shortfall().empty() ? ""
                                                : "fell short: " + later.evidence().shortfall();
  }
  if (later.spec().job_case() != earlier.spec().job_case() &&
      !earlier.spec().has_finding_replay()) {
    return "is another kind of run";
  }
  if (later.spec().has_script_replay()) {
    return later.verdict() == v1::VERDICT_PASS ? "" : "stopped at another difference";
  }
  const v1::Evidence& evidence = later.evidence();
  if (later.spec().verification().fail_fast() && later.verdict() == v1::VERDICT_FAIL) {
    return "stopped at its first failing finding";
  }
  if (absl::c_linear_search(evidence.skipped(), finding.property())) {
    return "skipped " + finding.property();
  }
  for (const std::string& feature : finding.features()) {
    if (absl::c_linear_search(evidence.skipped(), feature) ||
        absl::c_linear_search(evidence.step_kinds_not_run(), feature) ||
        evidence.ruled_out().contains(feature) ||
        (feature == "global-table" && evidence.untested_table_kinds().contains("global"))) {
      return "never ran " + feature;
    }
  }
  if (later.stats().commits_checked() == 0 ||
      2 * later.stats().commits_checked() < earlier.stats().commits_checked()) {
    return "checked under half as many commits";
  }
  return "";
}

double CommitRate(const v1::Stats& stats) {
  if (stats.search_seconds() <= 0) return 0;
  return static_cast<double>(stats.commits_checked()) / stats.search_seconds();
}

void AddRate(std::string_view measure, double before, double after,
             v1::CompareRunsResponse& response) {
  if (before <= 0 || after <= 0) return;
  v1::ThroughputChange& change = *response.add_throughput();
  change.set_measure(measure);
  change.set_before(before);
  change.set_after(after);
  change.set_ratio(after / before);
}

}  // namespace

v1::CompareRunsResponse Compare(const v1::Run& earlier, const v1::Run& later) {
  v1::CompareRunsResponse response;
  for (const v1::Finding& finding : later.findings()) {
    *(HasLike(earlier.findings(), finding) ? response.add_remaining_findings()
                                           : response.add_new_findings()) = finding;
  }
  const auto add_caveat = [&](std::string_view why) {
    const std::string caveat = absl::StrCat(later.name(), " ", why);
    if (!absl::c_linear_search(response.caveats(), caveat)) response.add_caveats(caveat);
  };
  for (const v1::Finding& finding : earlier.findings()) {
    if (HasLike(later.findings(), finding)) continue;
    const std::string why = WhyNotFixed(finding, earlier, later);
    *(why.empty() ? response.add_fixed_findings() : response.add_not_met_findings()) = finding;
    if (!why.empty()) add_caveat(why);
  }
  if (!response.fixed_findings().empty() && later.spec().has_verification()) {
    add_caveat("is a random search; `replay` of the earlier run proves a fix");
  }
  AddRate("commits checked per second", CommitRate(earlier.stats()), CommitRate(later.stats()),
          response);
  for (const v1::BenchmarkCell& after : later.benchmark().cells()) {
    for (const v1::BenchmarkCell& before : earlier.benchmark().cells()) {
      if (before.name() != after.name()) continue;
      AddRate("transactions per second, " + after.name(), before.target_tps(), after.target_tps(),
              response);
    }
  }
  return response;
}

}  // namespace pgresidue
