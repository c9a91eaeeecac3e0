#include "clients/cli/input/benchmark.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "clients/cli/input/files.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {
namespace {

// The comma-separated items of some values.
absl::StatusOr<std::vector<Value>> Items(const std::vector<Value>& lists) {
  std::vector<Value> items;
  for (const Value& list : lists) {
    for (const std::string_view item : absl::StrSplit(list.text, ',')) {
      items.push_back({std::string(absl::StripAsciiWhitespace(item)), list.origin});
      if (items.back().text.empty()) return list.Error("an item of the list is empty");
    }
  }
  return items;
}

absl::Status SetCells(const Arguments& arguments, v1::Benchmark& benchmark) {
  ASSIGN_OR_RETURN(const std::vector<Value> workloads, Items(arguments.All("workload")));
  for (const Value& workload : workloads) benchmark.add_workloads(workload.text);
  ASSIGN_OR_RETURN(const std::vector<Value> kinds, Items(arguments.All("table-kinds")));
  for (const Value& kind : kinds) benchmark.add_table_kinds(kind.text);
  ASSIGN_OR_RETURN(const std::vector<Value> counts, Items(arguments.All("tables")));
  for (const Value& count : counts) {
    if (count.text.size() > 1 && count.text.starts_with('0')) {
      return count.Error("commas part the numbers, so write a thousand as 1000");
    }
    ASSIGN_OR_RETURN(const std::uint64_t tables, count.Number(0, 100'000));
    benchmark.add_tables(tables);
  }
  if (const Value* value = arguments.Find("touched")) {
    ASSIGN_OR_RETURN(const std::uint64_t touched, value->Number(1, 100'000));
    benchmark.set_touched(touched);
  }
  if (const Value* value = arguments.Find("script")) {
    ASSIGN_OR_RETURN(*benchmark.mutable_script(), At(*value, Upload(value->Path())));
  }
  benchmark.set_indexes(arguments.IsOn("indexes"));
  benchmark.set_preset(arguments.Text("preset"));
  return absl::OkStatus();
}

// There is a variant for each combination of values.
absl::Status SetVariants(const Arguments& arguments, v1::Benchmark& benchmark) {
  for (const Value& varied : arguments.All("vary")) {
    ASSIGN_OR_RETURN(const auto assignment, varied.Assignment());
    ASSIGN_OR_RETURN(const std::vector<Value> values, Items({{assignment.second, varied.origin}}));
    if (benchmark.variants().empty()) benchmark.add_variants();
    if (values.size() * benchmark.variants_size() > 16) {
      return varied.Error("the combinations are more than the limit of 16");
    }
    for (const v1::BenchmarkVariant& before : std::exchange(*benchmark.mutable_variants(), {})) {
      for (const Value& value : values) {
        v1::Setting& setting = *(*benchmark.add_variants() = before).add_settings();
        setting.set_name(assignment.first);
        setting.set_value(value.text);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

OptionGroup BenchmarkOptions() {
  constexpr bool kRepeatable = true;
  return {
      "The benchmark",
      {{"workload", "NAMES", "insert-one (default), insert-all or read-one", kRepeatable},
       {"script", "FILE", "Time this pgbench script instead"},
       {"tables", "COUNTS", "Tables in the session (default 0,1,2,5,10,100,1000,10000)",
        kRepeatable},
       {"table-kinds", "KINDS", "local (default), global or local,global", kRepeatable},
       {"indexes", "", "Give each table a primary key"},
       {"touched", "N", "Global tables that the session has used (default: all)"},
       {"vary", "NAME=A,B", "Compare these values of a setting of the target", kRepeatable},
       {"preset", "NAME", "published: the cells of the pgsql-hackers thread, and more"},
       {"limit", "", "Also measure the target on PRESERVE ROWS tables, and its share of that"},
       {"rounds", "N", "Measurements of each cell, each on new servers (default 5)"},
       {"round-time", "TIME", "How long each side of a cell runs in a round (default 0.4s)"},
       {"data-dir", "DIR", "Keep the servers' data under this folder (default: tmpfs)"},
       {"no-pin", "", "Let pgbench and the servers run on different CPUs"},
       {"fail-below", "RATIO", "Fail if a cell is shown to be below this share of the baseline"}}};
}

absl::Status SetBenchmark(const Arguments& arguments, v1::Run& run) {
  v1::Benchmark& benchmark = *run.mutable_spec()->mutable_benchmark();
  run.set_exclusive(true);
  RETURN_IF_ERROR(SetCells(arguments, benchmark));
  RETURN_IF_ERROR(SetVariants(arguments, benchmark));
  if (const Value* value = arguments.Find("rounds")) {
    ASSIGN_OR_RETURN(const std::uint64_t rounds, value->Number(1, 100));
    benchmark.set_rounds(rounds);
  }
  if (const Value* value = arguments.Find("round-time")) {
    ASSIGN_OR_RETURN(const double seconds, value->Seconds());
    benchmark.set_round_seconds(seconds);
  }
  if (const Value* value = arguments.Find("fail-below")) {
    double ratio = 0;
    if (!absl::SimpleAtod(value->text, &ratio)) {
      return value->Error("'" + value->text + "' is not a ratio, such as 0.95");
    }
    benchmark.set_fail_below(ratio);
  }
  if (const Value* value = arguments.Find("data-dir"))
    benchmark.set_data_dir(value->Path().string());
  benchmark.set_limit(arguments.IsOn("limit"));
  benchmark.set_no_pin(arguments.IsOn("no-pin"));
  return absl::OkStatus();
}

}  // namespace pgresidue::cli
