#include "jobs/bench/rule.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace pgresidue {

Ruling RuleOnBenchmark(const v1::RunSpec& spec, const v1::JobResult& whole) {
  const v1::Benchmark& benchmark = spec.benchmark();
  const v1::BenchmarkResult& result = whole.benchmark();
  using Cell = v1::BenchmarkCell;
  if (result.cells().empty()) return Inconclusive("nothing was measured");
  const auto count = [&](Cell::Outcome outcome) {
    return std::ranges::count(result.cells(), outcome, &Cell::outcome);
  };
  const std::string tally = absl::Substitute(
      "$0: $1, $2, $3 with no difference, $4 too noisy to tell",
      Counted(result.cells_size(), "cell"), Counted(count(Cell::OUTCOME_GAIN), "gain"),
      Counted(count(Cell::OUTCOME_REGRESSION), "regression"), count(Cell::OUTCOME_NO_DIFFERENCE),
      count(Cell::OUTCOME_TOO_NOISY));
  const auto low = [](const Cell& cell) { return cell.ratio_interval().low(); };
  const auto high = [](const Cell& cell) { return cell.ratio_interval().high(); };
  const auto describe = [&](const Cell& cell) {
    return absl::StrFormat("\"%s\" has a ratio of %.3f (%.3f to %.3f)", cell.name(), cell.ratio(),
                           low(cell), high(cell));
  };
  const Cell& slowest = *std::ranges::min_element(result.cells(), {}, high);
  const std::string regression =
      slowest.outcome() == Cell::OUTCOME_REGRESSION
          ? absl::StrCat("the target is slower: ", describe(slowest), "; ")
          : "";
  if (!benchmark.has_fail_below()) return {v1::VERDICT_PASS, regression + tally};

  const double bar = benchmark.fail_below();
  if (high(slowest) < bar) {
    return Rule(v1::VERDICT_FAIL, "$0, below $1; $2", describe(slowest), bar, tally);
  }
  if (const Cell& worst = *std::ranges::min_element(result.cells(), {}, low); low(worst) < bar) {
    return Inconclusive("$0, too noisy to tell from $1: use more rounds or a quieter machine; $2",
                        describe(worst), bar, tally);
  }
  return Rule(v1::VERDICT_PASS, "every ratio is at least $0; $1$2", bar, regression, tally);
}

}  // namespace pgresidue
