#include "server/worker/own_code.h"

namespace pgresidue {

std::string_view FieldWithOwnCode(const v1::RunSpec& spec) {
  switch (spec.job_case()) {
    case v1::RunSpec::JOB_NOT_SET:
    case v1::RunSpec::kCleanup:
      return "";
    case v1::RunSpec::kVerification:
      if (!spec.verification().corpus().content().empty()) return "run.spec.verification.corpus";
      if (!spec.verification().sql().empty()) return "run.spec.verification.sql";
      return spec.verification().vary().empty() ? "" : "run.spec.verification.vary";
    case v1::RunSpec::kMutation:
      if (spec.mutation().search().has_corpus()) return "run.spec.mutation.search.corpus";
      if (!spec.mutation().search().sql().empty()) return "run.spec.mutation.search.sql";
      return spec.mutation().search().vary().empty() ? "" : "run.spec.mutation.search.vary";
    case v1::RunSpec::kRegression:
      return spec.regression().tests().empty() ? "" : "run.spec.regression.tests";
    case v1::RunSpec::kBenchmark:
      if (!spec.benchmark().data_dir().empty()) return "run.spec.benchmark.data_dir";
      if (spec.benchmark().has_script()) return "run.spec.benchmark.script";
      return spec.benchmark().variants().empty() ? "" : "run.spec.benchmark.variants";
    default:
      return "this kind of run.spec.job";
  }
}

}  // namespace pgresidue
