#include "server/api/earlier.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/source/archive.h"
#include "report/rerun.h"
#include "report/saved_findings.h"

namespace pgresidue {
namespace {

constexpr std::size_t kMostSetUpBytes = 15 << 20;

absl::StatusOr<v1::Run> LoadEarlier(const v1::EarlierRun& earlier, Store& store) {
  if (earlier.has_saved()) return earlier.saved();
  std::string_view name = earlier.name();
  std::vector<v1::FindingRecord> records;
  if (absl::ConsumePrefix(&name, "findings/")) {
    ASSIGN_OR_RETURN(auto page, store.ListFindings({}, 0, name, Store::kFirstPage, 2));
    records = std::move(page.items);
    if (records.size() != 1 || name.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(records.empty() ? "no stored finding's" : "more than one",
                       " fingerprint starts with '", name, "'"));
    }
    name = records[0].last_run();
  }
  ASSIGN_OR_RETURN(const RunId id, ParseRunName("run.earlier.name", name));
  ASSIGN_OR_RETURN(v1::Run run, store.Get(id));
  if (!records.empty()) {
    run.clear_findings();
    *run.add_findings() = records[0].finding();
  }
  return run;
}

absl::Status AddFindings(const v1::EarlierRun& earlier, v1::Run origin,
                         google::protobuf::RepeatedPtrField<v1::Finding>& findings) {
  const std::string& name = earlier.has_saved() ? earlier.file_name() : earlier.name();
  const std::string& prefix = earlier.fingerprint_prefix();
  report::KeepFindings(prefix, origin);
  if (origin.findings().empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " has no finding", prefix.empty() ? "" : " with the fingerprint ", prefix));
  }
  for (const v1::Finding& finding : origin.findings()) {
    if (finding.scenario().steps().empty() && !finding.has_workload()) {
      return absl::InvalidArgumentError(absl::StrCat(name, ": the finding ", finding.fingerprint(),
                                                     " has no scenario to replay"));
    }
  }
  findings.MergeFrom(origin.findings());
  return absl::OkStatus();
}

bool NamesServers(const v1::Run& run) {
  return !run.named_target().empty() || run.spec().subject().ByteSizeLong() > 0;
}

// The store keeps neither secrets nor the contents of files. Whether it has all else.
bool TakeServers(const v1::Run& origin, v1::Run& run) {
  const v1::Subject& subject = origin.spec().subject();
  if (origin.named_target().empty() &&
      (subject.target().has_dsn() || subject.baseline().has_dsn() || !subject.setup_sql().empty() ||
       std::ranges::any_of(subject.patches(), &v1::Patch::has_file))) {
    return false;
  }
  run.set_named_target(origin.named_target());
  if (run.ref().empty()) run.set_ref(origin.ref());
  if (origin.named_target().empty()) *run.mutable_spec()->mutable_subject() = subject;
  return true;
}

bool NamesTarget(const v1::Run& run) {
  const v1::Subject& subject = run.spec().subject();
  return !run.named_target().empty() || subject.has_target() || !subject.patches().empty() ||
         subject.no_patch() || subject.gate() || subject.seeded_faults();
}

// Without flags, the servers are those of a stored run. A file must not choose code to build and
// run, and the default target stands in only for itself.
absl::Status ChooseServers(const v1::Run& origin, bool is_stored, v1::Run& run) {
  if (NamesTarget(run) || (!NamesServers(run) && is_stored && TakeServers(origin, run))) {
    return absl::OkStatus();
  }
  const std::string flags = origin.has_spec() ? report::TargetFlags(origin) : "";
  if (origin.has_spec() && !NamesTarget(origin) && (NamesServers(run) || flags.empty()))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("name the target, with --patch, --postgres, --install or --dsn; ",
                   origin.has_spec() ? "the findings were made with:" + flags
                                     : "the file does not say where its findings were made"));
}

// The source may have changed since, and the run's own build has not.
absl::Status TakeBuild(const v1::Run& origin, v1::Run& run) {
  if (NamesServers(run))
    return absl::InvalidArgumentError("shell takes a run or target flags, not both");
  const bool of_baseline = run.spec().shell().baseline();
  const std::string& install = (of_baseline ? origin.baseline() : origin.target()).install();
  if (install.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(origin.name(), " did not start a ", of_baseline ? "baseline" : "target"));
  }
  if (!Exists(install)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the build of ", origin.name(),
                     " is gone; to make it again, give:", report::TargetFlags(origin)));
  }
  const v1::Subject& theirs = origin.spec().subject();
  v1::Subject& subject = *run.mutable_spec()->mutable_subject();
  subject.mutable_target()->set_install(install);
  if (!of_baseline) *subject.mutable_target_settings() = theirs.target_settings();
  *subject.mutable_shared_settings() = theirs.shared_settings();
  *subject.mutable_initdb_args() = theirs.initdb_args();
  *subject.mutable_session_sql() = theirs.session_sql();
  *subject.mutable_extensions() = theirs.extensions();
  subject.set_table_am(theirs.table_am());
  for (const v1::File& file : theirs.setup_sql()) {
    // The store keeps only the names of files.
    v1::File& read = *subject.add_setup_sql() = file;
    ASSIGN_OR_RETURN(*read.mutable_content(), IsFolder(file.name())
                                                  ? PackFolder(file.name(), kMostSetUpBytes)
                                                  : ReadFile(file.name(), kMostSetUpBytes));
  }
  run.mutable_spec()->mutable_shell()->clear_baseline();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Run> WithEarlierRuns(const Caller& caller, v1::Run run, Store& store) {
  run.clear_notices();
  const auto earlier = std::exchange(*run.mutable_earlier(), {});
  if (earlier.empty()) return run;
  RETURN_IF_ERROR(Require(caller, v1::ROLE_RUNNER, "creating a run"));
  v1::RunSpec& spec = *run.mutable_spec();
  if (spec.has_shell() && earlier.size() == 1 && earlier[0].has_name()) {
    RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, "a shell"));
    ASSIGN_OR_RETURN(const v1::Run origin, LoadEarlier(earlier[0], store));
    RETURN_IF_ERROR(TakeBuild(origin, run));
    return run;
  }
  if (!spec.has_finding_replay() && !spec.has_bisection()) {
    return absl::InvalidArgumentError(
        "run.earlier: it is for a replay of findings, a bisection, or a shell on one stored run");
  }
  v1::Run origin;
  google::protobuf::RepeatedPtrField<v1::Finding> findings;
  for (const v1::EarlierRun& each : earlier) {
    ASSIGN_OR_RETURN(origin, LoadEarlier(each, store));
    RETURN_IF_ERROR(AddFindings(each, origin, findings));
  }
  RETURN_IF_ERROR(ChooseServers(origin, earlier.rbegin()->has_name(), run));
  if (spec.has_finding_replay()) {
    spec.mutable_finding_replay()->mutable_findings()->MergeFrom(findings);
    return run;
  }
  // A run has those that fail it first.
  *spec.mutable_bisection()->mutable_finding() = findings[0];
  if (findings.size() > 1) {
    run.add_notices(absl::StrCat("Of ", findings.size(), " findings, this bisects ",
                                 findings[0].fingerprint(), "; --fingerprint chooses another."));
  }
  return run;
}

}  // namespace pgresidue
