#include "clients/cli/input/operands.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/tools.h"
#include "clients/cli/input/files.h"
#include "postgres/scripts/dump.h"
#include "postgres/scripts/includes.h"
#include "re2/re2.h"

namespace pgresidue::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kMostIncluded = 256;

// What the operands hold.
struct Given {
  std::vector<v1::EarlierRun> earlier;
  std::vector<v1::File> scripts;
  std::vector<v1::File> dumps;
};

// In the store, where a number is a run and other digits start a fingerprint.
v1::EarlierRun Stored(std::string_view operand) {
  v1::EarlierRun earlier;
  const bool is_run = RE2::FullMatch(operand, R"((runs/)?\d+)");
  const std::string_view folder = is_run ? "runs/" : "findings/";
  earlier.set_name(absl::StrCat(folder, absl::StripPrefix(operand, folder)));
  return earlier;
}

absl::StatusOr<v1::EarlierRun> Saved(const std::string& name, std::string_view json) {
  ASSIGN_OR_RETURN(const std::vector<v1::Finding> findings, report::ParseFindings(name, json));
  v1::EarlierRun earlier;
  earlier.set_file_name(name);
  *earlier.mutable_saved() = report::ParseRun(json).value_or(v1::Run());
  earlier.mutable_saved()->mutable_findings()->Assign(findings.begin(), findings.end());
  return earlier;
}

absl::StatusOr<Given> ReadOperands(const Arguments& arguments) {
  Given given;
  for (const std::string& operand : arguments.operands) {
    const fs::path path = Value{operand == "-" ? "/dev/stdin" : operand}.Path();
    if (!Exists(path) && RE2::FullMatch(operand, R"((runs/)?\d+|(findings/)?(v\d+-)?[0-9a-f]+)")) {
      given.earlier.push_back(Stored(operand));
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
    if (report::LooksLikeJson(text) || operand.ends_with(".json")) {
      ASSIGN_OR_RETURN(given.earlier.emplace_back(), Saved(file.name(), text));
    } else {
      given.scripts.push_back(std::move(file));
    }
  }
  for (v1::EarlierRun& earlier : given.earlier) {
    earlier.set_fingerprint_prefix(arguments.Text("fingerprint"));
    // A file may be larger than a request.
    if (earlier.has_saved())
      report::KeepFindings(earlier.fingerprint_prefix(), *earlier.mutable_saved());
  }
  return given;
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

absl::Status SetReplay(const Arguments& arguments, v1::Run& run) {
  ASSIGN_OR_RETURN(const Given given, ReadOperands(arguments));
  if (given.earlier.empty() == given.scripts.empty()) {
    return absl::InvalidArgumentError(
        "replay takes either findings or psql scripts, beside any dumps");
  }
  v1::RunSpec& spec = *run.mutable_spec();
  for (const v1::File& dump : given.dumps) *spec.mutable_subject()->add_setup_sql() = dump;
  if (given.earlier.empty())
    return SetScripts(arguments, given.scripts, *spec.mutable_script_replay());
  run.mutable_earlier()->Assign(given.earlier.begin(), given.earlier.end());
  spec.mutable_finding_replay()->set_strict(arguments.IsOn("strict"));
  return AddKnown(arguments, *spec.mutable_finding_replay()->mutable_known());
}

absl::Status SetBisection(const Arguments& arguments, v1::Run& run) {
  ASSIGN_OR_RETURN(const Given given, ReadOperands(arguments));
  if (given.earlier.empty())
    return absl::InvalidArgumentError(
        "bisect takes a finding; `replay --json` gives those of a script");
  run.mutable_earlier()->Assign(given.earlier.begin(), given.earlier.end());
  v1::Bisection& bisection = *run.mutable_spec()->mutable_bisection();
  bisection.set_good(arguments.Text("good"));
  bisection.set_bad(arguments.Text("bad"));
  return absl::OkStatus();
}

void SetShell(const Arguments& arguments, v1::Run& run) {
  run.mutable_spec()->mutable_shell()->set_baseline(arguments.IsOn("baseline"));
  for (const std::string& operand : arguments.operands) *run.add_earlier() = Stored(operand);
}

}  // namespace pgresidue::cli
