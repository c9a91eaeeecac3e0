#include "jobs/bench/plan.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "jobs/bench/bench.h"
#include "jobs/bench/workload.h"
#include "profiles/profile.h"

namespace pgresidue {
namespace bench {
namespace {

// The given values without repeats, in their order, or else the defaults.
template <typename T, typename Given>
std::vector<T> OrDefault(const Given& given, std::vector<T> defaults) {
  if (given.empty()) return defaults;
  std::vector<T> values;
  for (const T& value : given) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
  return values;
}

std::string VariantName(const v1::BenchmarkVariant& variant) {
  if (!variant.name().empty()) return variant.name();
  return absl::StrJoin(variant.settings(), " ", [](std::string* out, const v1::Setting& setting) {
    absl::StrAppend(out, setting.name(), "=", setting.value());
  });
}

CellGroup Section(const v1::Benchmark& benchmark, const std::string& workload,
                  const std::string& kind) {
  const bool partly_used = kind == "global" && benchmark.has_touched();
  v1::BenchmarkCell cell;
  cell.set_section(
      absl::StrCat(workload, ", ", kind, " tables", benchmark.indexes() ? " with indexes" : "",
                   partly_used ? absl::StrCat(", ", benchmark.touched(), " used") : ""));
  cell.set_workload(workload);
  cell.set_table_kind(kind);
  cell.set_indexes(benchmark.indexes());
  std::vector<int> counts = OrDefault<int>(
      benchmark.tables(),
      benchmark.has_script() ? std::vector{0} : std::vector{0, 1, 2, 5, 10, 100, 1000, 10000});
  std::ranges::sort(counts);
  CellGroup section = {benchmark.data_dir()};
  for (const int tables : counts) {
    cell.set_tables(tables);
    cell.set_touched(partly_used ? std::min(tables, benchmark.touched()) : tables);
    if (benchmark.variants().empty()) section.cells.push_back(cell);
    for (const v1::BenchmarkVariant& variant : benchmark.variants()) {
      *cell.mutable_variant() = variant;
      cell.mutable_variant()->set_name(VariantName(variant));
      section.cells.push_back(cell);
    }
  }
  return section;
}

std::vector<CellGroup> Sections(const v1::Benchmark& benchmark) {
  if (const Profile::Preset* preset = PresetOf(benchmark)) return preset->plan(benchmark);
  std::vector<CellGroup> sections;
  for (const auto& workload : OrDefault<std::string>(
           benchmark.workloads(), {benchmark.has_script() ? kScriptWorkload : "insert-one"})) {
    for (const auto& kind : OrDefault<std::string>(benchmark.table_kinds(), {"local"})) {
      sections.push_back(Section(benchmark, workload, kind));
    }
  }
  return sections;
}

absl::Status Require(bool holds, std::string_view field, std::string_view problem) {
  return holds ? absl::OkStatus() : absl::InvalidArgumentError(absl::StrCat(field, ": ", problem));
}

absl::Status ValidateVariants(const v1::Benchmark& benchmark) {
  RETURN_IF_ERROR(
      Require(benchmark.variants_size() <= 16, "variants", "more than the limit of 16"));
  std::set<std::string> names;
  for (const v1::BenchmarkVariant& variant : benchmark.variants()) {
    v1::Subject subject;
    *subject.mutable_target_settings() = variant.settings();
    const std::string problem(ValidateSubject(subject).message());  // "FIELD: CAUSE"
    RETURN_IF_ERROR(Require(problem.empty(), "variants", problem.substr(problem.find(' ') + 1)));
    std::set<std::string> seen;
    for (const v1::Setting& setting : variant.settings()) {
      RETURN_IF_ERROR(Require(seen.insert(absl::AsciiStrToLower(setting.name())).second, "variants",
                              setting.name() + " is given twice in one of them"));
    }
    const std::string name = VariantName(variant);
    RETURN_IF_ERROR(Require(!name.empty(), "variants", "each needs a name or a setting"));
    RETURN_IF_ERROR(Require(name.size() <= 1000, "variants", "a name is longer than 1000 bytes"));
    RETURN_IF_ERROR(Require(names.insert(name).second, "variants", name + " is given twice"));
  }
  return absl::OkStatus();
}

absl::Status ValidateCells(const v1::Benchmark& benchmark) {
  for (const std::string& workload : benchmark.workloads()) {
    RETURN_IF_ERROR(Require(
        std::ranges::count(kWorkloads, workload) != 0, "workloads",
        absl::StrCat("\"", workload, "\" is not one of ", absl::StrJoin(kWorkloads, ", "))));
  }
  for (const std::string& kind : benchmark.table_kinds()) {
    RETURN_IF_ERROR(Require(kind == "local" || kind == "global", "table_kinds",
                            absl::StrCat("\"", kind, "\" is neither local nor global")));
  }
  RETURN_IF_ERROR(Require(benchmark.tables_size() <= 512, "tables", "more than the limit of 512"));
  for (const int tables : benchmark.tables()) {
    RETURN_IF_ERROR(Require(tables >= 0 && tables <= 100'000, "tables",
                            absl::StrCat(tables, " is not from 0 to 100000")));
  }
  if (benchmark.has_touched()) {
    RETURN_IF_ERROR(Require(benchmark.touched() >= 1, "touched", "must be at least 1"));
    RETURN_IF_ERROR(Require(std::ranges::count(benchmark.table_kinds(), "global") != 0, "touched",
                            "needs the table kind global: a session lists all its local tables"));
  }
  return ValidateVariants(benchmark);
}

}  // namespace

std::vector<CellGroup> PlanBenchmark(const v1::Benchmark& benchmark, int most_sessions) {
  std::vector<CellGroup> groups;
  for (CellGroup& section : Sections(benchmark)) {
    int sessions = most_sessions;  // So that a section starts a group.
    int tables = -1;
    for (v1::BenchmarkCell& cell : section.cells) {
      if (std::exchange(tables, cell.tables()) != cell.tables()) {
        const int needed =
            1 + (benchmark.limit() ? 2 : 1) *
                    std::ranges::count(section.cells, tables, &v1::BenchmarkCell::tables);
        if (sessions + needed > most_sessions) {
          groups.push_back({section.data_dir});
          sessions = 0;
        }
        sessions += needed;
      }
      cell.set_name(absl::StrCat(cell.section(), ": ", Count(tables, "table"),
                                 cell.has_variant() ? ", " : "", cell.variant().name()));
      groups.back().cells.push_back(cell);
    }
  }
  return groups;
}

const Profile::Preset* PresetOf(const v1::Benchmark& benchmark) {
  for (const Profile::Preset* preset : PartsOf(&Profile::preset)) {
    if (preset->name == benchmark.preset()) return preset;
  }
  return nullptr;
}

std::string Count(int number, std::string_view noun) {
  return absl::StrCat(number, " ", noun, number == 1 ? "" : "s");
}

v1::BenchmarkCell::Outcome Judge(const Ratio& ratio) {
  // One interval in twenty misses the truth, and a run has many. Asking for a margin keeps those
  // from reading as differences.
  if (ratio.low > 1.02) return v1::BenchmarkCell::OUTCOME_GAIN;
  if (ratio.high < 0.98) return v1::BenchmarkCell::OUTCOME_REGRESSION;
  return ratio.low >= 0.93 && ratio.high <= 1.07 ? v1::BenchmarkCell::OUTCOME_NO_DIFFERENCE
                                                 : v1::BenchmarkCell::OUTCOME_TOO_NOISY;
}

}  // namespace bench

absl::Status ValidateBenchmark(const v1::Benchmark& benchmark) {
  using bench::Require;
  RETURN_IF_ERROR(bench::ValidateCells(benchmark));
  RETURN_IF_ERROR(
      Require(!benchmark.has_rounds() || (benchmark.rounds() >= 1 && benchmark.rounds() <= 100),
              "rounds", "must be from 1 to 100"));
  RETURN_IF_ERROR(Require(!benchmark.has_round_seconds() || (benchmark.round_seconds() >= 0.01 &&
                                                             benchmark.round_seconds() <= 600),
                          "round_seconds", "must be from 0.01 to 600 seconds"));
  RETURN_IF_ERROR(Require(!benchmark.has_fail_below() ||
                              (benchmark.fail_below() > 0 && std::isfinite(benchmark.fail_below())),
                          "fail_below", "must be a ratio above 0, such as 0.95"));
  if (benchmark.has_script()) {
    RETURN_IF_ERROR(Require(benchmark.workloads().empty() && benchmark.preset().empty(), "script",
                            "it takes the place of workloads and presets"));
    RETURN_IF_ERROR(Require(!benchmark.limit(), "limit",
                            "the tables of a script are not ours to make PRESERVE ROWS"));
    const absl::Status readable = bench::TransactionOf(benchmark.script().content()).status();
    RETURN_IF_ERROR(Require(readable.ok(), "script",
                            absl::StrCat(benchmark.script().name(), ": ", readable.message())));
  }
  const std::string& folder = benchmark.data_dir();
  RETURN_IF_ERROR(Require(folder.empty() || (folder.starts_with('/') && folder.size() <= 500 &&
                                             folder.find('\0') == std::string::npos),
                          "data_dir", "must be an absolute path of at most 500 bytes"));
  if (!benchmark.preset().empty()) {
    std::string problem = "\"" + benchmark.preset() + "\" is unknown; the presets are:";
    for (const auto* preset : PartsOf(&Profile::preset))
      absl::StrAppend(&problem, " ", preset->name);
    RETURN_IF_ERROR(Require(bench::PresetOf(benchmark) != nullptr, "preset", problem));
    RETURN_IF_ERROR(Require(
        benchmark.table_kinds().empty() && !benchmark.indexes() && benchmark.variants().empty(),
        "preset", "it chooses the table kind, the indexes and the variants itself"));
  }
  std::size_t cells = 0;
  for (const CellGroup& section : bench::Sections(benchmark)) cells += section.cells.size();
  RETURN_IF_ERROR(Require(cells > 0, "preset", "it has no cell with these workloads and tables"));
  return Require(cells <= 512, "benchmark",
                 absl::StrCat(cells, " cells are more than the limit of 512"));
}

}  // namespace pgresidue
