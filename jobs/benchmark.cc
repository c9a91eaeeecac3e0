// A benchmark of commit throughput.

#include "jobs/bench/bench.h"
#include "jobs/bench/rule.h"
#include "jobs/kind.h"

namespace pgresidue {
namespace {

std::string OwnCodeOfBenchmark(const v1::RunSpec& spec) {
  if (!spec.benchmark().data_dir().empty()) return "run.spec.benchmark.data_dir";
  if (spec.benchmark().has_script()) return "run.spec.benchmark.script";
  return spec.benchmark().variants().empty() ? "" : "run.spec.benchmark.variants";
}

}  // namespace

std::vector<JobKind> BenchJobs() {
  return {{v1::RunSpec::kBenchmark,
           [](Job& job) {
             return RunBenchmark(job.spec.benchmark(), job.spec.subject(), job.sides, job.reporter);
           },
           RuleOnBenchmark,
           [](const v1::RunSpec& spec) { return ValidateBenchmark(spec.benchmark()); },
           JobKind::Builds::kForSpeed, OwnCodeOfBenchmark}};
}

}  // namespace pgresidue
