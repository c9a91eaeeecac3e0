#include "jobs/bench/bench.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "base/tools.h"
#include "jobs/bench/host.h"
#include "jobs/bench/measure.h"
#include "postgres/client/psql.h"
#include "profiles/profile.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace bench {
namespace {

using SettingList = google::protobuf::RepeatedPtrField<v1::Setting>;

// Each has a server, with about 50 MB of data before its tables.
constexpr int kMostSessions = 32;

// PostgreSQL's defaults, except that autovacuum would work on the new tables' catalog rows during
// timing, and that a stock commit locks every table and index. The lock table is sized for each of
// at least 100 connections.
Settings ServerSettings(const std::vector<CellGroup>& groups) {
  int relations = 0;
  for (const CellGroup& group : groups) {
    for (const v1::BenchmarkCell& cell : group.cells) {
      relations = std::max(relations, cell.touched() * (cell.indexes() ? 2 : 1));
    }
  }
  return {{"fsync", "on"},
          {"autovacuum", "off"},
          {"max_locks_per_transaction", absl::StrCat(std::max(64, relations / 80))}};
}

bool Has(const SettingList& settings, std::string_view name) {
  return std::ranges::any_of(settings, [&](const v1::Setting& setting) {
    return absl::EqualsIgnoreCase(setting.name(), name);
  });
}

class Run {
 public:
  Run(const v1::Benchmark& benchmark, const v1::Subject& subject, const Sides& sides,
      Reporter& reporter)
      : benchmark_(benchmark),
        subject_(subject),
        target_(*sides.target),
        baseline_(sides.baseline ? *sides.baseline : target_),
        attached_(target_.plan() == nullptr || baseline_.plan() == nullptr),
        reporter_(reporter),
        // Sessions of an attached server disturb each other, so it gets as few as possible.
        groups_(PlanBenchmark(benchmark, attached_ ? 1 : kMostSessions)),
        setup_{"",
               ServerSettings(groups_),
               {subject.session_sql().begin(), subject.session_sql().end()},
               TransactionOf(benchmark.script().content()).value_or(""),
               benchmark.limit()} {}

  absl::StatusOr<v1::JobResult> Execute() {
    RETURN_IF_ERROR(CheckInput());
    *job_.mutable_target() = target_.description();
    if (has_baseline()) *job_.mutable_baseline() = baseline_.description();
    result().set_rounds(benchmark_.has_rounds() ? benchmark_.rounds() : 5);
    result().set_round_seconds(benchmark_.has_round_seconds() ? benchmark_.round_seconds() : 0.4);
    RETURN_IF_ERROR(DescribeMachine());
    RETURN_IF_ERROR(ReadSettings(target_, "target", *result().mutable_target_settings()));
    RETURN_IF_ERROR(ReadSettings(baseline_, "baseline", *result().mutable_baseline_settings()));
    ApplyPreset();
    DescribeSql();
    GiveNotices();

    absl::Status status = MeasureAll();
    if (absl::IsInvalidArgument(status)) return status;
    result().mutable_machine()->set_load_average(LoadAverage());
    if (const Profile::Preset* preset = PresetOf(benchmark_)) preset->conclude(result());
    FallShort(absl::IsCancelled(status)
                  ? absl::CancelledError("stopped before every round was complete")
                  : status,
              *job_.mutable_evidence());
    return job_;
  }

 private:
  v1::BenchmarkResult& result() { return *job_.mutable_benchmark(); }
  bool has_baseline() const { return &baseline_ != &target_; }

  void Notice(const std::string& text) {
    reporter_.Notice(text);
    job_.add_notices(text);
  }

  absl::Status CheckInput() const {
    if (attached_ && !subject_.disposable()) {
      return absl::InvalidArgumentError(
          "a benchmark loads a running server as hard as it can: allow that with --disposable");
    }
    if (attached_ && (!benchmark_.data_dir().empty() || !benchmark_.preset().empty())) {
      return absl::InvalidArgumentError(
          "data_dir and preset choose where the data is, which a running server does not allow");
    }
    if (benchmark_.has_fail_below() && !has_baseline() && !groups_[0].cells[0].has_variant()) {
      return absl::InvalidArgumentError(
          "fail_below: the target has no baseline or variant to be compared with");
    }
    for (const CellGroup& group : groups_) {
      if (!group.data_dir.empty()) RETURN_IF_ERROR(CheckDataFolder(group.data_dir));
      GuardedFolder::ReclaimAbandoned(group.data_dir);
      for (const v1::BenchmarkCell& cell : group.cells) {
        for (const v1::Setting& setting : cell.variant().settings()) {
          if (!Has(subject_.target_settings(), setting.name())) continue;
          return absl::InvalidArgumentError(setting.name() + " is both set and varied");
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status DescribeMachine() {
    ASSIGN_OR_RETURN(setup_.pgbench, FindTool("pgbench"));
    ASSIGN_OR_RETURN(const std::string version,
                     RunChecked({{setup_.pgbench, "--version"}, CleanEnvironment()}, "pgbench"));
    v1::BenchmarkMachine& machine = *result().mutable_machine();
    machine.set_pgbench(absl::StripAsciiWhitespace(version));
    machine.set_cpu(CpuModel());
    machine.set_cpus(UsableCpus());
    machine.set_kernel(Kernel());
    return absl::OkStatus();
  }

  // Asks a server, which may have other settings than we gave it.
  absl::Status ReadSettings(const Side& side, std::string_view role, SettingList& settings) {
    std::string names =
        "autovacuum,debug_assertions,fsync,max_locks_per_transaction,shared_buffers,"
        "synchronous_commit,temp_buffers,wal_level";
    for (const SettingList* given : {&subject_.shared_settings(), &subject_.target_settings()}) {
      for (const v1::Setting& setting : *given) absl::StrAppend(&names, ",", setting.name());
    }
    for (const Profile& profile : AllProfiles()) {
      for (const auto& [name, values] : profile.settings) absl::StrAppend(&names, ",", name);
    }
    const std::string query = absl::StrCat(
        "SELECT name, current_setting(name) FROM pg_settings "
        "WHERE lower(name) = ANY (string_to_array(lower(",
        SqlLiteral(names), "), ',')) ORDER BY name");
    ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, StartServer(setup_, side));
    ASSIGN_OR_RETURN(const ProcessResult answer,
                     RunPsqlWith(*server, {"-At0", "-c", query},
                                 {.timeout = std::chrono::minutes(1), .separate_errors = true}));
    if (answer.exit_code != 0) {
      return Failure(absl::StatusCode::kUnavailable, "reading the settings", answer.errors);
    }
    for (const std::string_view row : absl::StrSplit(answer.output, '\0', absl::SkipEmpty())) {
      v1::Setting& setting = *settings.Add();
      setting.set_name(row.substr(0, row.find('|')));
      setting.set_value(ValidUtf8(row.substr(row.find('|') + 1)));
      if (setting.name() == "debug_assertions" && setting.value() == "on") {
        Notice(absl::StrCat("The ", role, " has assertions, which distort its rates."));
      }
    }
    return absl::OkStatus();
  }

  // A target that lacks one of the preset's settings has nothing to switch off.
  void ApplyPreset() {
    const Profile::Preset* preset = PresetOf(benchmark_);
    for (v1::Setting& setting : *result().mutable_target_settings()) {
      if (preset == nullptr || std::ranges::count(preset->switched_off, setting.name()) == 0)
        continue;
      setting.set_value("off");
      setup_.target_settings.emplace_back(setting.name(), "off");
    }
  }

  void DescribeSql() {
    std::set<std::string> described;
    for (const CellGroup& group : groups_) {
      const v1::BenchmarkCell& cell = group.cells.back();
      if (benchmark_.has_script() || !described.insert(cell.workload() + cell.table_kind()).second)
        continue;
      absl::StrAppend(result().mutable_sql(), "-- ", cell.workload(), ", ", cell.table_kind(),
                      " tables\n",
                      SqlForReaders({.name = cell.workload(),
                                     .tables = cell.tables(),
                                     .touched = cell.touched(),
                                     .indexes = cell.indexes(),
                                     .global_prefix = cell.table_kind() == "global" ? "bench_" : "",
                                     .distinct_keys = benchmark_.limit()}));
    }
  }

  void GiveNotices() {
    if (!has_baseline()) {
      Notice(groups_[0].cells[0].has_variant()
                 ? "There is no baseline, so the variants are compared with the target as it is."
                 : "There is no baseline, so the target is compared with itself, and the ratios "
                   "show only noise.");
    }
    if (result().rounds() == 1) {
      Notice("One round's intervals leave out how rates differ from one server start to the next.");
    }
    if (!benchmark_.preset().empty() && FileSystemOf(groups_.back().data_dir) == "tmpfs") {
      Notice(groups_.back().data_dir.string() + " is on tmpfs: name a disk with --data-dir.");
    }
  }

  absl::Status MeasureAll() {
    const int rounds = result().rounds();
    double all_cells = 0;
    for (const CellGroup& group : groups_) all_cells += static_cast<double>(group.cells.size());
    for (const CellGroup& group : groups_) {
      Measurement measurement(group, setup_, target_, baseline_);
      absl::Status status;
      for (int round = 0; round < rounds && status.ok(); ++round) {
        std::optional<CpuPin> pin;
        if (!attached_ && !benchmark_.no_pin()) {
          result().mutable_machine()->set_pinned(pin.emplace().pinned());
        }
        status = measurement.Round(result().round_seconds(), [&](double fraction) {
          const double cells =
              static_cast<double>(group.cells.size()) * (round + fraction) / rounds;
          Progress(group, (result().cells_size() + cells) / all_cells);
        });
      }
      for (v1::BenchmarkCell& cell : measurement.Cells()) *result().add_cells() = std::move(cell);
      if (!status.ok() && !absl::IsFailedPrecondition(status) && attached_ &&
          group.cells[0].table_kind() == "global") {
        Notice("Global tables named pgresidue_bench_* may be left on the running server.");
      }
      RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

  void Progress(const CellGroup& group, double fraction) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_progress_) return;
    next_progress_ = now + std::chrono::seconds(1);
    reporter_.Phase("measuring " + group.cells[0].section(), fraction);
  }

  const v1::Benchmark& benchmark_;
  const v1::Subject& subject_;
  const Side& target_;
  const Side& baseline_;
  const bool attached_;
  Reporter& reporter_;
  const std::vector<CellGroup> groups_;
  Setup setup_;
  v1::JobResult job_;
  std::chrono::steady_clock::time_point next_progress_;
};

}  // namespace
}  // namespace bench

absl::StatusOr<v1::JobResult> RunBenchmark(const v1::Benchmark& benchmark,
                                           const v1::Subject& subject, const Sides& sides,
                                           Reporter& reporter) {
  RETURN_IF_ERROR(ValidateBenchmark(benchmark));
  return bench::Run(benchmark, subject, sides, reporter).Execute();
}

}  // namespace pgresidue
