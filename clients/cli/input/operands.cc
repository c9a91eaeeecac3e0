#include "clients/cli/input/operands.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/tools.h"
#include "clients/cli/input/files.h"
#include "postgres/scripts/dump.h"
#include "postgres/scripts/includes.h"
#include "re2/re2.h"
#include "report/rerun.h"

namespace pgresidue::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kMostIncluded = 256;

// What the operands hold.
struct Given {
  std::vector<v1::Finding> findings;
  // The run of the last findings, if they came with one, and whether it is from the store.
  std::optional<v1::Run> origin;
  bool is_stored = false;
  std::vector<v1::File> scripts;
  std::vector<v1::File> dumps;
};

absl::Status AddFindings(const Arguments& arguments, const std::string& name,
                         std::vector<v1::Finding> findings, Given& given) {
  const std::string prefix = arguments.Text("fingerprint");
  std::erase_if(findings, [&](const v1::Finding& finding) {
    const auto matches = [&](const std::string& each) { return each.starts_with(prefix); };
    return !matches(finding.fingerprint()) &&
           std::ranges::none_of(finding.former_fingerprints(), matches);
  });
  if (findings.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " has no finding", prefix.empty() ? "" : " with the fingerprint ", prefix));
  }
  for (const v1::Finding& finding : findings) {
    if (finding.scenario().steps().empty() && !finding.has_workload()) {
      return absl::InvalidArgumentError(absl::StrCat(name, ": the finding ", finding.fingerprint(),
                                                     " has no scenario to replay"));
    }
    given.findings.push_back(finding);
  }
  return absl::OkStatus();
}

absl::StatusOr<Given> ReadOperands(const Arguments& arguments, const StoredRuns& stored) {
  Given given;
  for (const std::string& operand : arguments.operands) {
    const fs::path path = Value{operand == "-" ? "/dev/stdin" : operand}.Path();
    if (stored && !Exists(path) &&
        RE2::FullMatch(operand, R"((runs/)?\d+|(findings/)?(v\d+-)?[0-9a-f]+)")) {
      ASSIGN_OR_RETURN(given.origin, stored(operand));
      given.is_stored = true;
      RETURN_IF_ERROR(
          AddFindings(arguments, operand,
                      {given.origin->findings().begin(), given.origin->findings().end()}, given));
      continue;
    }
    ASSIGN_OR_RETURN(v1::File file, Upload(path, kMaxTextFileBytes));
    if (IsDump(file.content()) && arguments.operands.size() > 1) {
      given.dumps.push_back(std::move(file));
      continue;
    }
    if (IsFolder(path)) {
      return absl::InvalidArgumentError(
          path.string() + " is a folder; replay takes one only as a dump, before a script");
    }
    ASSIGN_OR_RETURN(const std::string text, At({"", file.name()}, DecodeText(file.content())));
    if (!report::LooksLikeJson(text) && !operand.ends_with(".json")) {
      given.scripts.push_back(std::move(file));
      continue;
    }
    ASSIGN_OR_RETURN(std::vector<v1::Finding> findings, report::ParseFindings(file.name(), text));
    RETURN_IF_ERROR(AddFindings(arguments, file.name(), std::move(findings), given));
    given.origin = report::ParseRun(text);
    given.is_stored = false;
  }
  return given;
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
absl::Status ChooseServers(const Given& given, v1::Run& run) {
  if (NamesTarget(run) ||
      (!NamesServers(run) && given.is_stored && TakeServers(*given.origin, run))) {
    return absl::OkStatus();
  }
  const std::string flags = given.origin ? report::TargetFlags(*given.origin) : "";
  if (given.origin && !NamesTarget(*given.origin) && (NamesServers(run) || flags.empty()))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("name the target, with --patch, --postgres, --install or --dsn; ",
                   given.origin ? "the findings were made with:" + flags
                                : "the file does not say where its findings were made"));
}

// A file that is not here may be on the service's host, or in a branch that the script never takes.
absl::Status AddIncluded(const v1::File& script, std::set<fs::path>& seen, v1::Workload& workload) {
  std::vector<fs::path> paths;
  ReplaceIncludes(WithUnixLineEnds(DecodeText(script.content()).value_or("")), script.name(),
                  workload.folder(), [&](const fs::path& path) {
                    if (Exists(path) && seen.insert(path).second) paths.push_back(path);
                    return std::nullopt;
                  });
  for (const fs::path& path : paths) {
    if (workload.included_size() == kMostIncluded) {
      return absl::InvalidArgumentError(
          absl::StrCat("the scripts include more than the limit of ", kMostIncluded, " files"));
    }
    ASSIGN_OR_RETURN(const v1::File file, Upload(path));
    *workload.add_included() = file;
    RETURN_IF_ERROR(AddIncluded(file, seen, workload));
  }
  return absl::OkStatus();
}

absl::Status SetScripts(const Arguments& arguments, const std::vector<v1::File>& scripts,
                        v1::ScriptReplay& replay) {
  // A configuration file may hold these for `verify`.
  for (const char* option : {"fingerprint", "strict", "expect"}) {
    if (const Value* value = arguments.Find(option); value && value->origin.starts_with("--")) {
      return value->Error("it applies to saved findings, and this file is a psql script");
    }
  }
  v1::Workload workload;
  workload.set_folder(Value{"."}.Path());
  std::set<fs::path> seen;
  for (const v1::File& script : scripts) {
    *workload.add_scripts() = script;
    RETURN_IF_ERROR(AddIncluded(script, seen, workload));
  }
  *replay.mutable_workload() = std::move(workload);
  return AddKnown(arguments, *replay.mutable_known());
}

}  // namespace

absl::Status SetReplay(const Arguments& arguments, const StoredRuns& stored, v1::Run& run) {
  ASSIGN_OR_RETURN(const Given given, ReadOperands(arguments, stored));
  if (given.findings.empty() == given.scripts.empty()) {
    return absl::InvalidArgumentError(
        "replay takes either findings or psql scripts, beside any dumps");
  }
  if (!given.findings.empty()) RETURN_IF_ERROR(ChooseServers(given, run));
  v1::RunSpec& spec = *run.mutable_spec();
  for (const v1::File& dump : given.dumps) *spec.mutable_subject()->add_setup_sql() = dump;
  if (given.findings.empty())
    return SetScripts(arguments, given.scripts, *spec.mutable_script_replay());
  v1::FindingReplay& replay = *spec.mutable_finding_replay();
  replay.mutable_findings()->Add(given.findings.begin(), given.findings.end());
  replay.set_strict(arguments.IsOn("strict"));
  return AddKnown(arguments, *replay.mutable_known());
}

absl::Status SetBisection(const Arguments& arguments, const StoredRuns& stored, v1::Run& run) {
  ASSIGN_OR_RETURN(const Given given, ReadOperands(arguments, stored));
  if (given.findings.empty())
    return absl::InvalidArgumentError(
        "bisect takes a finding; `replay --json` gives those of a script");
  RETURN_IF_ERROR(ChooseServers(given, run));
  // A run has those that fail it first.
  if (given.findings.size() > 1) {
    run.add_notices(absl::StrCat("Of ", given.findings.size(), " findings, this bisects ",
                                 given.findings[0].fingerprint(),
                                 "; --fingerprint chooses another."));
  }
  v1::Bisection& bisection = *run.mutable_spec()->mutable_bisection();
  *bisection.mutable_finding() = given.findings[0];
  bisection.set_good(arguments.Text("good"));
  bisection.set_bad(arguments.Text("bad"));
  return absl::OkStatus();
}

absl::Status SetShell(const Arguments& arguments, const StoredRuns& stored, v1::Run& run) {
  const bool of_baseline = arguments.IsOn("baseline");
  run.mutable_spec()->mutable_shell()->set_baseline(of_baseline);
  if (arguments.operands.empty()) return absl::OkStatus();
  if (NamesServers(run))
    return absl::InvalidArgumentError("shell takes a run or target flags, not both");
  ASSIGN_OR_RETURN(const v1::Run origin, stored(arguments.operands[0]));
  // The source may have changed since, and the run's own build has not.
  const std::string& install = (of_baseline ? origin.baseline() : origin.target()).install();
  if (install.empty())
    return absl::InvalidArgumentError(
        absl::StrCat(origin.name(), " did not start a ", of_baseline ? "baseline" : "target"));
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
    ASSIGN_OR_RETURN(*subject.add_setup_sql(), Upload(file.name()));
  }
  run.mutable_spec()->mutable_shell()->clear_baseline();
  return absl::OkStatus();
}

}  // namespace pgresidue::cli
