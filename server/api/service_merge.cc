// MergeRuns: who may call it, what is believed of runs from elsewhere, and how the result is kept.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "google/protobuf/util/time_util.h"
#include "jobs/job.h"
#include "server/api/service.h"
#include "server/history/merge.h"
#include "verifier/verdict/verdict.h"

namespace pgresidue {
namespace {

constexpr int kMostInputs = 10'000;
// So many such counts can be added without overflow.
constexpr double kLargestCount = 1e14;

bool HasFailure(const v1::Run& run) { return pgresidue::HasFailure(ResultOf(run)); }

bool HasSaneNumbers(const google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& read = *message.GetReflection();
  std::vector<const Field*> fields;
  read.ListFields(message, &fields);
  return std::ranges::all_of(fields, [&](const Field* field) {
    double number = 0;
    if (field->is_repeated()) {
      if (field->cpp_type() != Field::CPPTYPE_MESSAGE) return true;
      for (int i = 0; i < read.FieldSize(message, field); ++i) {
        if (!HasSaneNumbers(read.GetRepeatedMessage(message, field, i))) return false;
      }
    } else if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
      return field->name() == "scenario" || HasSaneNumbers(read.GetMessage(message, field));
    } else if (field->cpp_type() == Field::CPPTYPE_INT64) {
      number = static_cast<double>(read.GetInt64(message, field));
    } else if (field->cpp_type() == Field::CPPTYPE_DOUBLE) {
      number = read.GetDouble(message, field);
    }
    return number >= 0 && number <= kLargestCount;
  });
}

absl::Status CheckForeignShards(const v1::Run& run) {
  if (!run.spec().verification().has_seed())
    return absl::InvalidArgumentError("it is a shard without a seed");
  const v1::MergedShards shards = ShardsOf(run);
  v1::RunSpec search;
  *search.mutable_verification() = run.spec().verification();
  search.mutable_verification()->mutable_shard()->set_count(shards.count());
  std::set<int> held(shards.completed().begin(), shards.completed().end());
  held.insert(shards.incomplete().begin(), shards.incomplete().end());
  if (held.empty() || std::ssize(held) != shards.completed_size() + shards.incomplete_size() ||
      *held.rbegin() > shards.count()) {
    return absl::InvalidArgumentError("its shards must be distinct, from 1 to their count");
  }
  if (shards.incomplete().empty() != shards.shortfall().empty()) {
    return absl::InvalidArgumentError("merged.shortfall does not agree with merged.incomplete");
  }
  if (run.verdict() == v1::VERDICT_FAIL && !HasFailure(run)) {
    return absl::InvalidArgumentError("it failed, but lacks the findings that failed it");
  }
  search.mutable_verification()->mutable_shard()->set_index(*held.begin());
  return ValidateJob(search);
}

absl::Status CheckForeignRun(const v1::Run& run) {
  const bool has_verdict = run.verdict() != v1::VERDICT_UNSPECIFIED;
  if (run.state() != (has_verdict ? v1::Run::STATE_FINISHED : v1::Run::STATE_REFUSED) ||
      !v1::Verdict_IsValid(run.verdict())) {
    return absl::InvalidArgumentError("it is not a run that has ended");
  }
  if (run.verdict() != v1::VERDICT_FAIL && HasFailure(run)) {
    return absl::InvalidArgumentError("it has a failure, but not that verdict");
  }
  for (const v1::Finding& finding : run.findings()) {
    if (finding.fingerprint().empty())
      return absl::InvalidArgumentError("it has a finding without a fingerprint");
  }
  if (!HasSaneNumbers(run.stats()) || !HasSaneNumbers(run.merged()) ||
      !std::ranges::all_of(run.findings(), HasSaneNumbers)) {
    return absl::InvalidArgumentError("it has a count that is negative or over 1e14");
  }
  return IsShard(run) ? CheckForeignShards(run) : absl::OkStatus();
}

absl::StatusOr<v1::Run> Received(v1::Run run) {
  RETURN_IF_ERROR(CheckForeignRun(run));
  RETURN_IF_ERROR(CheckLabels("labels", run.labels()));
  if (!google::protobuf::util::TimeUtil::IsTimestampValid(run.start_time())) {
    return absl::InvalidArgumentError("start_time: it is not a valid time");
  }
  const std::size_t size = run.ByteSizeLong();
  run.DiscardUnknownFields();
  if (run.ByteSizeLong() != size) {
    return absl::InvalidArgumentError("it has a field that this service is too old for");
  }
  return run;
}

absl::Status CheckEarned(const google::protobuf::Map<std::string, std::string>& labels,
                         const std::vector<v1::Run>& inputs) {
  for (const auto& [key, value] : labels) {
    for (const v1::Run& run : inputs) {
      if (run.labels().contains(key) && run.labels().at(key) == value) continue;
      return absl::PermissionDeniedError(
          absl::StrCat("labels: ", run.name(), " lacks ", key, "=", value,
                       ", and only an admin may add a label; give it to each shard"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Service::Answer<v1::Run> Service::MergeRuns(const Caller& caller,
                                            const v1::MergeRunsRequest& request) {
  RETURN_IF_ERROR(Require(caller, v1::ROLE_RUNNER, "merging runs"));
  if (!request.runs().empty()) {
    RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, "bringing runs from elsewhere"));
  }
  if (request.names_size() + request.runs_size() > kMostInputs) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", kMostInputs, " runs at once"));
  }
  RETURN_IF_ERROR(CheckRequestId(request.request_id()));
  RETURN_IF_ERROR(CheckLabels("labels", request.labels()));

  std::vector<v1::Run> inputs;
  for (const std::string& name : std::set(request.names().begin(), request.names().end())) {
    v1::GetRunRequest get;
    get.set_name(name);
    ASSIGN_OR_RETURN(inputs.emplace_back(), GetRun(caller, get));
    if (!inputs.back().has_end_time())
      return absl::FailedPreconditionError(name + " has not ended");
  }
  for (int i = 0; i < request.runs_size(); ++i) {
    const std::string name = absl::StrCat("runs[", i, "]");
    absl::StatusOr<v1::Run> run = Received(request.runs(i));
    if (!run.ok())
      return absl::InvalidArgumentError(absl::StrCat(name, ": ", run.status().message()));
    inputs.emplace_back(*std::move(run)).set_name(name);
  }
  const bool is_admin = caller.role == v1::ROLE_ADMIN;
  if (!is_admin) RETURN_IF_ERROR(CheckEarned(request.labels(), inputs));
  // A copy would pass for a new result.
  if (!is_admin && inputs.size() == 1 && !inputs[0].spec().verification().has_shard())
    return inputs[0];
  const bool is_earned =
      is_admin || std::ranges::count(inputs, caller.name, &v1::Run::creator) == std::ssize(inputs);
  ASSIGN_OR_RETURN(v1::Run merged, Merge(std::move(inputs)));
  if (!request.labels().empty()) *merged.mutable_labels() = request.labels();
  if (!is_earned) {
    merged.clear_labels();
    merged.clear_named_target();
    merged.clear_ref();
  }
  ASSIGN_OR_RETURN(NewRun added, AdmitEnded(caller, std::move(merged), config_));
  if (!is_earned) added.target.clear();

  // A token's name has no space, so this is no key of CreateRun's.
  added.request_key =
      absl::StrCat("merge ", caller.name, ":", Sha256(Digest(added.run) + request.request_id()));
  const Ending ending = {ResultOf(added.run), added.run.state() == v1::Run::STATE_REFUSED};
  added.run.clear_findings();
  added.run.clear_notices();
  ASSIGN_OR_RETURN(const Store::Created created,
                   store_->Create(added, scheduler_->owner(), /*queue_limit=*/0, &ending));
  return store_->Get(created.id);
}

}  // namespace pgresidue
