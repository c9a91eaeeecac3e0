#include "server/history/merge.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/sha256.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/util/message_differencer.h"
#include "verifier/verdict/sum.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {
namespace {

using google::protobuf::util::MessageDifferencer;
using Numbers = google::protobuf::RepeatedField<int>;

constexpr std::string_view kVersionsOnly =
    "The shards' target was not built from source, so only its version was compared between them.";

template <typename... Parts>
absl::Status Refuse(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// What was asked for, less what may differ between machines. Sources are compared by their hashes.
v1::Run RequestOf(const v1::Run& run) {
  v1::Run request;
  request.set_setup_sha256(run.setup_sha256());
  v1::Subject& subject = *request.mutable_spec()->mutable_subject() = run.spec().subject();
  subject.clear_target();
  subject.clear_patches();
  subject.clear_passed_over();
  subject.clear_baseline();
  subject.clear_base_ref();
  for (v1::File& file : *subject.mutable_setup_sql()) file.Clear();
  for (std::string& extension : *subject.mutable_extensions()) extension.clear();
  v1::Verification& options = *request.mutable_spec()->mutable_verification() =
      run.spec().verification();
  options.clear_jobs();
  options.clear_corpus();
  for (v1::File& file : *options.mutable_sql())
    file.set_name(file.name().substr(file.name().rfind('/') + 1));
  options.mutable_shard()->clear_index();
  if (run.has_merged()) options.mutable_shard()->set_count(run.merged().count());
  std::ranges::sort(*options.mutable_table_kinds());
  std::ranges::sort(*options.mutable_skip());
  std::ranges::sort(*options.mutable_only());
  std::set<std::string> known;
  for (const v1::KnownFinding& each : options.known()) known.insert(each.fingerprint());
  options.clear_known();
  for (const std::string& each : known) options.add_known()->set_fingerprint(each);
  return request;
}

std::optional<v1::Run> ServersOf(const v1::Run& run) {
  if (!run.has_target()) return std::nullopt;
  const auto identify = [](const v1::ServerDescription& server, v1::ServerDescription& identity) {
    identity.set_version(server.version());
    identity.set_source_sha256(server.source_sha256());
    identity.set_assertions(server.assertions());
    *identity.mutable_extensions() = server.extensions();
    for (const auto& patch : server.patches()) identity.add_patches()->set_sha256(patch.sha256());
  };
  v1::Run servers;
  identify(run.target(), *servers.mutable_target());
  if (run.has_baseline()) identify(run.baseline(), *servers.mutable_baseline());
  return servers;
}

std::optional<v1::Run> TablesOf(const v1::Run& run) {
  if (ShardsOf(run).completed().empty()) return std::nullopt;
  v1::Run tables;
  *tables.mutable_evidence()->mutable_table_kinds() = run.evidence().table_kinds();
  tables.mutable_evidence()->set_global_tables(run.evidence().global_tables());
  return tables;
}

// `aspect` gives nothing for a run that ended too early to have it.
absl::Status CheckAlike(const std::vector<v1::Run>& runs,
                        const std::function<std::optional<v1::Run>(const v1::Run&)>& aspect) {
  std::optional<v1::Run> first;
  for (const v1::Run& run : runs) {
    std::optional<v1::Run> other = aspect(run);
    if (!other) continue;
    if (!first) first.emplace(*other).set_name(run.name());
    other->set_name(first->name());
    if (MessageDifferencer::Equals(*first, *other)) continue;
    std::string differences;
    {
      MessageDifferencer differencer;
      differencer.ReportDifferencesToString(&differences);
      differencer.Compare(*first, *other);
    }
    return Refuse(first->name(), " and ", run.name(), " are not shards of one search: ",
                  absl::StrReplaceAll(absl::StripTrailingAsciiWhitespace(differences),
                                      {{"\n", "; "}, {"modified: ", ""}, {"spec.", ""}}));
  }
  return absl::OkStatus();
}

struct Attempt {
  const v1::Run* run;
  v1::MergedShards shards;
  bool fails;
  std::string digest;
  bool counted = false;
};

// The better one comes first: it holds more, and of two at the same shard it fails or ran longer.
auto Rank(const Attempt& attempt) {
  const v1::MergedShards& shards = attempt.shards;
  return std::tuple(-shards.completed_size(), -shards.incomplete_size(),
                    shards.completed().empty() ? shards.incomplete(0) : shards.completed(0),
                    !attempt.run->has_merged(), !attempt.fails, -attempt.run->stats().scenarios(),
                    std::string_view(attempt.digest));
}

// Adds the shards to `held`, unless it has any of them.
bool Take(const Numbers& shards, std::set<int>& held) {
  if (std::ranges::any_of(shards, [&](int shard) { return held.contains(shard); })) return false;
  held.insert(shards.begin(), shards.end());
  return true;
}

// Marks the attempts that count, so that no two hold one shard. Their counts cannot be taken apart,
// so an attempt's incomplete shards all go if one of them has a better attempt.
absl::Status Choose(std::vector<Attempt>& attempts, std::set<int>& held) {
  std::ranges::sort(attempts, {}, Rank);
  for (Attempt& attempt : attempts) attempt.counted = Take(attempt.shards.completed(), held);
  for (const Attempt& attempt : attempts) {
    for (const int shard : attempt.shards.completed()) {
      if (held.contains(shard)) continue;
      return Refuse(attempt.run->name(), " overlaps another merged run in part, so its shard ",
                    shard, " cannot be counted once; merge the shards themselves");
    }
  }
  for (Attempt& attempt : attempts) {
    if (!attempt.counted || Take(attempt.shards.incomplete(), held)) continue;
    attempt.shards.clear_incomplete();
    attempt.shards.clear_incomplete_stats();
    attempt.shards.clear_shortfall();
    attempt.counted = !attempt.shards.completed().empty();
  }
  return absl::OkStatus();
}

v1::Stats Sum(v1::Stats first, const v1::Stats& second) {
  AddStats(second, first);
  return first;
}

void AddShards(const v1::MergedShards& part, v1::MergedShards& total) {
  total.set_count(part.count());
  total.mutable_completed()->MergeFrom(part.completed());
  total.mutable_incomplete()->MergeFrom(part.incomplete());
  *total.mutable_completed_stats() = Sum(total.completed_stats(), part.completed_stats());
  *total.mutable_incomplete_stats() = Sum(total.incomplete_stats(), part.incomplete_stats());
  if (total.shortfall().empty()) total.set_shortfall(part.shortfall());
}

// What an attempt saw is so, even if another attempt's counts stand for its shards.
void KeepFindings(const v1::Run& uncounted, v1::JobResult& total) {
  v1::JobResult seen;
  *seen.mutable_regress() = uncounted.regress();
  if (HasFailure(seen)) *total.mutable_regress() = uncounted.regress();
  for (const v1::Finding& finding : uncounted.findings()) {
    const bool is_new = std::ranges::none_of(total.findings(), [&](const v1::Finding& each) {
      return each.fingerprint() == finding.fingerprint() && each.origin() == finding.origin() &&
             each.fails_run() >= finding.fails_run();
    });
    if (is_new) *seen.add_findings() = finding;
  }
  AddResult(seen, total);
}

void SetResult(const v1::JobResult& result, v1::Run& run) {
  run.set_state(v1::Run::STATE_FINISHED);
  run.set_verdict(result.verdict());
  run.set_reason(result.reason());
  *run.mutable_stats() = result.stats();
  *run.mutable_evidence() = result.evidence();
  *run.mutable_findings() = result.findings();
  *run.mutable_notices() = result.notices();
  if (result.has_target()) *run.mutable_target() = result.target();
  if (result.has_baseline()) *run.mutable_baseline() = result.baseline();
  if (result.has_coverage()) *run.mutable_coverage() = result.coverage();
  if (result.has_regress()) *run.mutable_regress() = result.regress();
}

// The merged run, but for its result.
v1::Run Outline(const std::vector<Attempt>& attempts) {
  const v1::Run& first = *attempts.front().run;
  v1::Run merged;
  *merged.mutable_spec() = first.spec();
  merged.mutable_spec()->mutable_verification()->clear_shard();
  merged.set_seed(first.spec().verification().seed());
  if (std::ranges::all_of(attempts, [&](const Attempt& each) {
        return each.run->named_target() == first.named_target() && each.run->ref() == first.ref();
      })) {
    merged.set_named_target(first.named_target());
    merged.set_ref(first.ref());
  }
  merged.set_setup_sha256(first.setup_sha256());
  std::map<std::string, std::string> labels(first.labels().begin(), first.labels().end());
  for (const Attempt& attempt : attempts) {
    if (!attempt.counted) continue;
    const v1::Run& run = *attempt.run;
    AddShards(attempt.shards, *merged.mutable_merged());
    std::erase_if(labels, [&](const auto& label) {
      return !run.labels().contains(label.first) || run.labels().at(label.first) != label.second;
    });
  }
  merged.mutable_labels()->insert(labels.begin(), labels.end());
  std::ranges::sort(*merged.mutable_merged()->mutable_completed());
  std::ranges::sort(*merged.mutable_merged()->mutable_incomplete());
  return merged;
}

}  // namespace

absl::StatusOr<v1::Run> Merge(std::vector<v1::Run> runs) {
  if (runs.empty()) return Refuse("there is no run to merge");
  if (const auto whole = std::ranges::find_if_not(runs, IsShard); whole != runs.end()) {
    const auto is_same = [digest = Digest(*whole)](const v1::Run& run) {
      return Digest(run) == digest;
    };
    if (std::ranges::all_of(runs, is_same)) return *whole;
    return Refuse(whole->name(), " is not a shard, so it cannot be merged with other runs");
  }
  RETURN_IF_ERROR(CheckAlike(runs, RequestOf));
  RETURN_IF_ERROR(CheckAlike(runs, ServersOf));
  RETURN_IF_ERROR(CheckAlike(runs, TablesOf));

  std::vector<Attempt> attempts;
  attempts.reserve(runs.size());
  for (const v1::Run& run : runs) {
    attempts.push_back({&run, ShardsOf(run), run.verdict() == v1::VERDICT_FAIL, Digest(run)});
  }
  std::set<int> held;
  RETURN_IF_ERROR(Choose(attempts, held));
  v1::Run merged = Outline(attempts);
  const v1::MergedShards& shards = merged.merged();

  std::vector<v1::JobResult> parts;
  for (const Attempt& attempt : attempts) {
    if (!attempt.counted) continue;
    parts.push_back(ResultOf(*attempt.run));
    parts.back().clear_stats();
    parts.back().mutable_evidence()->set_shortfall(attempt.shards.shortfall());
  }
  *parts.front().mutable_stats() = Sum(shards.completed_stats(), shards.incomplete_stats());
  if (held.size() > 1 && parts.front().has_target() &&
      parts.front().target().source_sha256().empty()) {
    parts.front().add_notices(kVersionsOnly);
  }
  std::vector<int> missing;
  for (int shard = 1; shard <= shards.count(); ++shard) {
    if (!held.contains(shard)) missing.push_back(shard);
  }
  v1::JobResult total = SumOfShards(parts, missing);
  for (const Attempt& attempt : attempts) {
    if (!attempt.counted) KeepFindings(*attempt.run, total);
  }
  Conclude(merged.spec(), total);
  SetResult(total, merged);
  return merged;
}

bool IsShard(const v1::Run& run) {
  return run.has_merged() || run.spec().verification().has_shard();
}

v1::MergedShards ShardsOf(const v1::Run& run) {
  if (run.has_merged()) return run.merged();
  const v1::Shard& shard = run.spec().verification().shard();
  const v1::Evidence& evidence = run.evidence();
  v1::MergedShards shards;
  shards.set_count(shard.count());
  if (!evidence.table_kinds().empty() && evidence.shortfall().empty() && !run.cancelled()) {
    shards.add_completed(shard.index());
    *shards.mutable_completed_stats() = run.stats();
    return shards;
  }
  shards.add_incomplete(shard.index());
  *shards.mutable_incomplete_stats() = run.stats();
  std::string why = evidence.shortfall().empty() ? run.reason() : evidence.shortfall();
  if (run.cancelled()) why = "it was cancelled";
  shards.set_shortfall(absl::StrCat("shard ", shard.index(), " fell short: ", why));
  return shards;
}

v1::JobResult ResultOf(const v1::Run& run) {
  v1::JobResult result;
  result.set_verdict(run.verdict());
  result.set_reason(run.reason());
  *result.mutable_stats() = run.stats();
  *result.mutable_findings() = run.findings();
  *result.mutable_notices() = run.notices();
  if (run.has_evidence()) *result.mutable_evidence() = run.evidence();
  if (run.has_target()) *result.mutable_target() = run.target();
  if (run.has_baseline()) *result.mutable_baseline() = run.baseline();
  if (run.has_coverage()) *result.mutable_coverage() = run.coverage();
  if (run.has_mutation()) *result.mutable_mutation() = run.mutation();
  if (run.has_bisection()) *result.mutable_bisection() = run.bisection();
  if (run.has_regress()) *result.mutable_regress() = run.regress();
  if (run.has_fault_report()) *result.mutable_fault_report() = run.fault_report();
  if (run.has_benchmark()) *result.mutable_benchmark() = run.benchmark();
  return result;
}

std::string Digest(const v1::Run& run) {
  v1::Run content = run;
  content.clear_name();
  content.clear_creator();
  content.clear_create_time();
  content.clear_end_time();
  content.clear_artifacts();
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    content.SerializeToCodedStream(&coded);
  }
  return Sha256(bytes);
}

}  // namespace pgresidue
