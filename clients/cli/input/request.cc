#include "clients/cli/input/request.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/tools.h"
#include "clients/cli/input/benchmark.h"
#include "clients/cli/input/dsn.h"
#include "clients/cli/input/files.h"
#include "clients/cli/input/operands.h"
#include "postgres/patch/patch.h"

namespace pgresidue::cli {
namespace {

namespace fs = std::filesystem;
template <typename Item>
using Repeated = google::protobuf::RepeatedPtrField<Item>;

constexpr int kMostShards = 10'000;
constexpr int kMostSeeds = 1000;

absl::StatusOr<std::string> ExistingPath(const Value& value, Host host) {
  std::error_code error;
  const fs::path path = value.Path();
  if (host != Host::kThisOne || fs::exists(path, error)) return path.string();
  return value.Error(absl::StrCat(path.string(), ": ", error ? error.message() : "not found"));
}

// A folder, a tarball, or a git repository with an optional #REF.
absl::StatusOr<std::string> Location(const Value& value, Host host) {
  std::error_code ignored;
  const std::string& text = value.text;
  if (fs::exists(value.Path(), ignored)) return value.Path().string();
  // As for git, a colon before any slash makes a URL.
  if (text.find(':') < text.find('/')) return text;
  const std::size_t hash = std::min(text.find('#'), text.size());
  ASSIGN_OR_RETURN(const std::string path,
                   ExistingPath({text.substr(0, hash), value.origin, value.folder}, host));
  return path + text.substr(hash);
}

absl::StatusOr<std::string> Source(const Value& value, Host host) {
  const std::string& text = value.text;
  if (!absl::ascii_isdigit(text[0]) || text.find_first_not_of("0123456789.") != std::string::npos) {
    return Location(value, host);
  }
  if (text.size() <= 2 && !absl::StrContains(text, '.')) return text;
  return value.Error(absl::StrCat("'", text,
                                  "' is not a major version such as 18; for another "
                                  "release give its tarball, and for a folder write ./",
                                  text));
}

// `prefix` is "" for the target and "baseline-" for the baseline.
absl::Status SetServer(const Arguments& arguments, const std::string& prefix, Host host,
                       v1::ServerSpec& server) {
  if (const Value* value = arguments.Find(prefix + "postgres")) {
    ASSIGN_OR_RETURN(*server.mutable_source(), Source(*value, host));
  }
  if (const Value* value = arguments.Find(prefix + "install")) {
    ASSIGN_OR_RETURN(*server.mutable_install(), ExistingPath(*value, host));
  }
  if (const Value* value = arguments.Find(prefix + "dsn")) {
    ASSIGN_OR_RETURN(*server.mutable_dsn(), At(*value, ResolveDsn(value->text)));
  }
  return absl::OkStatus();
}

absl::Status AddPatch(const Value& value, Host host, v1::Subject& subject) {
  ASSIGN_OR_RETURN(const std::string path,
                   ExistingPath(value, host == Host::kAny ? host : Host::kThisOne));
  // A pipe, such as <(git diff), is open in this process alone.
  std::error_code ignored;
  const bool is_stream = fs::is_other(path, ignored) || path.starts_with("/dev/std");
  if (host != Host::kAnother && !is_stream) {
    subject.add_patches()->set_path(path);
    return absl::OkStatus();
  }
  std::vector<v1::PassedOver> passed_over;
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, At(value, PatchFiles(path, passed_over)));
  subject.mutable_passed_over()->Add(passed_over.begin(), passed_over.end());
  for (const fs::path& file : files) {
    ASSIGN_OR_RETURN(*subject.add_patches()->mutable_file(), At(value, Upload(file)));
  }
  return absl::OkStatus();
}

absl::Status AddSettings(const std::vector<Value>& values, Repeated<v1::Setting>& settings) {
  for (const Value& value : values) {
    ASSIGN_OR_RETURN(auto assignment, value.Assignment());
    std::string& text = assignment.second;
    // As in postgresql.conf, the value may be quoted.
    if (text.size() >= 2 && text.front() == '\'' && text.find('\'', 1) == text.size() - 1) {
      text = text.substr(1, text.size() - 2);
    }
    v1::Setting& setting = *settings.Add();
    setting.set_name(assignment.first);
    setting.set_value(text);
  }
  return absl::OkStatus();
}

void AddWords(std::string_view text, Repeated<std::string>& words) {
  for (const std::string_view word : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    *words.Add() = absl::StripAsciiWhitespace(word);
  }
}

void SelectFault(const std::string& name, v1::Subject& subject) {
  subject.set_seeded_faults(true);
  v1::Setting& setting = *subject.add_target_settings();
  setting.set_name("seeded_fault");
  setting.set_value(name);
}

absl::Status SetSearchSize(const Arguments& arguments, v1::Verification& verification) {
  RETURN_IF_ERROR(arguments.AtMostOne({"duration", "scenarios"}));
  if (const Value* value = arguments.Find("duration")) {
    ASSIGN_OR_RETURN(const double seconds, value->Seconds());
    if (seconds == 0) return value->Error("it must be more than 0");
    verification.set_duration_seconds(seconds);
  }
  if (const Value* value = arguments.Find("scenarios")) {
    ASSIGN_OR_RETURN(const std::uint64_t scenarios, value->Number(1, INT64_MAX));
    verification.set_scenarios(static_cast<std::int64_t>(scenarios));
  }
  if (const Value* value = arguments.Find("seed")) {
    ASSIGN_OR_RETURN(const std::uint64_t seed, value->Number(0, UINT64_MAX));
    verification.set_seed(seed);
  }
  ASSIGN_OR_RETURN(const std::uint64_t jobs, arguments.Or("jobs", "0").Number(0, INT32_MAX));
  verification.set_jobs(static_cast<int>(jobs));
  return absl::OkStatus();
}

absl::Status SetShard(const Arguments& arguments, v1::Verification& verification) {
  const Value* value = arguments.Find("shard");
  if (value == nullptr) return absl::OkStatus();
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(value->text, absl::MaxSplits('/', 1));
  int index = 0;
  int count = 0;
  if (!absl::SimpleAtoi(parts.first, &index) || !absl::SimpleAtoi(parts.second, &count) ||
      index < 1 || index > count || count > kMostShards) {
    return value->Error(
        absl::StrCat("it must be like 1/3: a shard from 1, of at most ", kMostShards));
  }
  if (!verification.has_seed() && arguments.command->name == "verify") {
    return value->Error("it needs --seed, the same for each shard, or they would not fit together");
  }
  verification.mutable_shard()->set_index(index);
  verification.mutable_shard()->set_count(count);
  return absl::OkStatus();
}

absl::Status SetFaultTrials(const Arguments& arguments, v1::FaultTrials& trials) {
  trials.mutable_faults()->Assign(arguments.operands.begin(), arguments.operands.end());
  ASSIGN_OR_RETURN(const std::uint64_t seeds, arguments.Or("seeds", "1").Number(1, kMostSeeds));
  trials.set_seeds(static_cast<int>(seeds));
  trials.set_regress(arguments.Text("regress"));
  trials.mutable_search()->set_duration_seconds(30);
  return SetSearchSize(arguments, *trials.mutable_search());
}

absl::Status AddSql(const Value& value, Repeated<v1::File>& scripts) {
  std::vector<fs::path> files = {value.Path()};
  if (IsFolder(value.Path())) {
    files = ListFolder(value.Path());
    std::erase_if(files, [](const fs::path& file) {
      return file.extension() != ".sql" || file.filename().native().starts_with('.') ||
             IsFolder(file);
    });
    if (files.empty()) return value.Error(value.Path().string() + " holds no .sql file");
  }
  for (const fs::path& file : files) {
    ASSIGN_OR_RETURN(*scripts.Add(), At(value, Upload(file)));
  }
  return absl::OkStatus();
}

absl::Status SetVerification(const Arguments& arguments, v1::Verification& verification) {
  RETURN_IF_ERROR(SetSearchSize(arguments, verification));
  RETURN_IF_ERROR(SetShard(arguments, verification));
  for (const Value& value : arguments.All("table-kinds")) {
    AddWords(value.text, *verification.mutable_table_kinds());
    const auto is_kind = [](const std::string& kind) {
      return kind == "local" || kind == "global";
    };
    if (verification.table_kinds().empty() ||
        !std::ranges::all_of(verification.table_kinds(), is_kind)) {
      return value.Error("it must be local, global or local,global");
    }
  }
  for (const Value& value : arguments.All("skip"))
    AddWords(value.text, *verification.mutable_skip());
  for (const Value& value : arguments.All("only"))
    AddWords(value.text, *verification.mutable_only());
  for (const Value& value : arguments.All("vary")) {
    ASSIGN_OR_RETURN(const auto assignment, value.Assignment());
    v1::VariedSetting& setting = *verification.add_vary();
    setting.set_name(assignment.first);
    AddWords(assignment.second, *setting.mutable_values());
    if (setting.values().empty()) return value.Error("it has no values");
  }
  for (const Value& value : arguments.All("sql"))
    RETURN_IF_ERROR(AddSql(value, *verification.mutable_sql()));
  verification.set_global_tables(arguments.Text("global-tables"));
  RETURN_IF_ERROR(AddSettings(arguments.All("dialect"), *verification.mutable_dialect()));
  verification.set_fail_fast(arguments.IsOn("fail-fast"));
  verification.set_strict(arguments.IsOn("strict"));
  verification.set_require_skips(arguments.IsOn("require-skips"));
  verification.set_regress(arguments.IsOn("regress"));
  return AddKnown(arguments, *verification.mutable_known());
}

// Reads "0.8" or "80%" as 0.8 times `whole`, and "80" likewise if that is 100.
absl::StatusOr<double> Share(const Value& value, double whole) {
  std::string_view text = value.text;
  const bool is_percentage = absl::ConsumeSuffix(&text, "%");
  double number = 0;
  if (!absl::SimpleAtod(text, &number)) return value.Error("'" + value.text + "' is not a number");
  return is_percentage ? number / (100 / whole) : number;
}

absl::Status SetCoverage(const Arguments& arguments, v1::Verification& verification) {
  verification.set_coverage(arguments.IsOn("coverage") || arguments.Find("lcov") != nullptr);
  for (const Value& value : arguments.All("cover")) verification.add_cover_files(value.text);
  ASSIGN_OR_RETURN(const double percent, Share(arguments.Or("require-coverage", "0"), 100));
  verification.set_require_coverage(percent);
  if (arguments.Find("require-coverage") != nullptr) verification.set_coverage(true);
  verification.set_no_steering(arguments.IsOn("no-steering"));
  if (const Value* value = arguments.Find("corpus")) {
    verification.mutable_corpus()->set_name(value->Path());
    if (Exists(value->Path())) {
      ASSIGN_OR_RETURN(*verification.mutable_corpus(), At(*value, Upload(value->Path())));
    }
  }
  return absl::OkStatus();
}

absl::Status SetMutation(const Arguments& arguments, v1::Mutation& mutation) {
  ASSIGN_OR_RETURN(const double budget, arguments.Or("budget", "10m").Seconds());
  if (budget == 0) return arguments.Find("budget")->Error("it must be more than 0");
  mutation.set_budget_seconds(budget);
  ASSIGN_OR_RETURN(const double share, Share(arguments.Or("fail-below", "0"), 1));
  mutation.set_fail_below(share);
  return SetVerification(arguments, *mutation.mutable_search());
}

}  // namespace

absl::StatusOr<v1::Subject> MakeSubject(const Arguments& arguments, Host host) {
  RETURN_IF_ERROR(arguments.AtMostOne({"postgres", "install", "dsn"}));
  RETURN_IF_ERROR(arguments.AtMostOne({"patch", "no-patch", "seeded-fault"}));
  RETURN_IF_ERROR(arguments.AtMostOne({"patch", "seeded-fault", "install", "dsn"}));
  RETURN_IF_ERROR(
      arguments.AtMostOne({"base", "baseline-postgres", "baseline-install", "baseline-dsn"}));
  v1::Subject subject;
  RETURN_IF_ERROR(SetServer(arguments, "", host, *subject.mutable_target()));
  RETURN_IF_ERROR(SetServer(arguments, "baseline-", host, *subject.mutable_baseline()));
  if (subject.target().ByteSizeLong() == 0) subject.clear_target();
  if (subject.baseline().ByteSizeLong() == 0) subject.clear_baseline();
  for (const Value& value : arguments.All("patch")) RETURN_IF_ERROR(AddPatch(value, host, subject));
  subject.set_no_patch(arguments.IsOn("no-patch"));
  subject.set_gate(arguments.IsOn("gate"));
  subject.set_sanitize(arguments.IsOn("sanitize"));
  subject.set_base_ref(arguments.Text("base"));
  RETURN_IF_ERROR(AddSettings(arguments.All("set"), *subject.mutable_target_settings()));
  RETURN_IF_ERROR(AddSettings(arguments.All("set-both"), *subject.mutable_shared_settings()));
  if (const Value* fault = arguments.Find("seeded-fault")) SelectFault(fault->text, subject);
  for (const Value& value : arguments.All("configure-arg")) subject.add_configure_args(value.text);
  for (const Value& value : arguments.All("initdb-arg")) subject.add_initdb_args(value.text);
  for (const Value& value : arguments.All("session-sql")) subject.add_session_sql(value.text);
  for (const Value& value : arguments.All("setup-sql")) {
    ASSIGN_OR_RETURN(*subject.add_setup_sql(), At(value, Upload(value.Path())));
  }
  for (const Value& value : arguments.All("extension")) {
    ASSIGN_OR_RETURN(*subject.add_extensions(), Location(value, host));
  }
  subject.set_table_am(arguments.Text("table-am"));
  subject.set_disposable(arguments.IsOn("disposable"));
  return subject;
}

absl::Status AddLabels(const Arguments& arguments,
                       google::protobuf::Map<std::string, std::string>& labels) {
  for (const Value& value : arguments.All("label")) {
    ASSIGN_OR_RETURN(const auto label, value.Assignment());
    labels[label.first] = label.second;
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Run> MakeRun(const Arguments& arguments, Host host) {
  v1::Run run;
  v1::RunSpec& spec = *run.mutable_spec();
  for (const Option& option : SubjectOptions().options) {
    RETURN_IF_ERROR(arguments.AtMostOne({"target", option.name}));
  }
  run.set_named_target(arguments.Text("target"));
  run.set_ref(arguments.Text("ref"));
  run.set_exclusive(arguments.IsOn("exclusive"));
  RETURN_IF_ERROR(AddLabels(arguments, *run.mutable_labels()));
  ASSIGN_OR_RETURN(*spec.mutable_subject(), MakeSubject(arguments, host));
  if (arguments.command->name == "verify") {
    RETURN_IF_ERROR(SetVerification(arguments, *spec.mutable_verification()));
    RETURN_IF_ERROR(SetCoverage(arguments, *spec.mutable_verification()));
  } else if (arguments.command->name == "replay") {
    RETURN_IF_ERROR(SetReplay(arguments, run));
  } else if (arguments.command->name == "bisect") {
    RETURN_IF_ERROR(SetBisection(arguments, run));
  } else if (arguments.command->name == "shell") {
    SetShell(arguments, run);
  } else if (arguments.command->name == "mutate") {
    RETURN_IF_ERROR(SetMutation(arguments, *spec.mutable_mutation()));
  } else if (arguments.command->name == "bench") {
    RETURN_IF_ERROR(SetBenchmark(arguments, run));
  } else if (arguments.command->name == "faults") {
    RETURN_IF_ERROR(SetFaultTrials(arguments, *spec.mutable_fault_trials()));
  } else if (spec.subject().target().has_dsn() || !run.named_target().empty()) {
    spec.mutable_cleanup();
  } else {
    return absl::InvalidArgumentError("cleanup needs --dsn");
  }
  // A configuration file may name them for `verify`.
  if (!spec.has_script_replay()) RETURN_IF_ERROR(AddExpect(arguments, spec));
  return run;
}

}  // namespace pgresidue::cli
