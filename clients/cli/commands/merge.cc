#include "clients/cli/commands/merge.h"

#include <algorithm>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "clients/cli/commands/commands.h"
#include "pgresidue/v1/service.pb.h"
#include "report/saved_findings.h"

namespace pgresidue::cli {
namespace {

// Well under the service's limits for one request.
constexpr std::size_t kBatchBytes = 8 << 20;
constexpr std::size_t kBatchFiles = 1000;

bool IsRunName(std::string_view operand) {
  const std::string_view number = absl::StripPrefix(operand, "runs/");
  return !number.empty() && std::ranges::all_of(number, absl::ascii_isdigit);
}

absl::StatusOr<v1::Run> ReadRun(const std::string& file) {
  ASSIGN_OR_RETURN(const std::string json,
                   ReadText(Value{file == "-" ? "/dev/stdin" : file}.Path()));
  v1::Run run;
  std::string problem(report::ParseRunStrictly(json, run).message());
  absl::RemoveExtraAsciiWhitespace(&problem);
  if (absl::StripAsciiWhitespace(json).empty()) problem = "the file is empty";
  if (problem.empty()) return run;
  return absl::InvalidArgumentError(absl::StrCat(file, ": it is not a run's JSON: ", problem));
}

// One request, and the files that its runs came from.
struct Batch {
  v1::MergeRunsRequest request;
  std::vector<std::pair<std::string, std::string>> files_by_field;
  std::size_t bytes = 0;

  bool HasRoomFor(const v1::Run& run) const {
    return files_by_field.empty() ||
           (files_by_field.size() < kBatchFiles && bytes + run.ByteSizeLong() <= kBatchBytes);
  }

  void Add(const std::string& file, v1::Run run) {
    files_by_field.emplace_back(absl::StrCat("runs[", request.runs_size(), "]"), file);
    bytes += run.ByteSizeLong();
    *request.add_runs() = std::move(run);
  }

  absl::StatusOr<v1::Run> Send(Client& client) const {
    absl::StatusOr<v1::Run> merged = client.Call<v1::Run>("MergeRuns", request);
    if (merged.ok()) return merged;
    return absl::Status(merged.status().code(),
                        absl::StrReplaceAll(merged.status().message(), files_by_field));
  }
};

}  // namespace

absl::StatusOr<v1::Run> MergeOperands(Client& client, const Arguments& arguments) {
  std::vector<std::string> intermediates;
  const absl::Cleanup remove_intermediates = [&] {
    for (const std::string& name : intermediates) {
      v1::DeleteRunRequest request;
      request.set_name(name);
      client.Call<google::protobuf::Empty>("DeleteRun", request).status().IgnoreError();
    }
  };
  Batch batch;
  for (const std::string& operand : arguments.operands) {
    if (IsRunName(operand)) batch.request.add_names(FullRunName(operand));
  }
  for (const std::string& operand : arguments.operands) {
    if (IsRunName(operand)) continue;
    ASSIGN_OR_RETURN(v1::Run run, ReadRun(operand));
    if (!batch.HasRoomFor(run)) {
      // With an ID of its own, the intermediate run is nobody else's, and may be deleted.
      std::random_device random;
      batch.request.set_request_id(absl::StrCat(random(), "-", random(), "-", random()));
      ASSIGN_OR_RETURN(const v1::Run so_far, batch.Send(client));
      intermediates.push_back(so_far.name());
      batch = {};
      batch.request.add_names(so_far.name());
    }
    batch.Add(operand, std::move(run));
  }
  RETURN_IF_ERROR(AddLabels(arguments, *batch.request.mutable_labels()));
  return batch.Send(client);
}

}  // namespace pgresidue::cli
