#include "verifier/search/prepare.h"

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/json/json.h"
#include "postgres/build/shipped.h"
#include "verifier/search/load_corpus.h"

namespace pgresidue {
namespace {

absl::StatusOr<Abilities> ProbeBaseline(const v1::Verification& options, const v1::Subject& subject,
                                        const Side& baseline) {
  v1::Verification asked;
  *asked.mutable_table_kinds() = options.table_kinds();
  asked.set_global_tables(options.global_tables());
  ASSIGN_OR_RETURN(std::unique_ptr<ScenarioServer> server, ScenarioServer::Open(baseline, subject));
  Executor executor(std::move(server));
  return ProbeAbilities(executor, subject, asked, /*jobs=*/1, /*baseline=*/nullptr);
}

}  // namespace

absl::StatusOr<Prepared> Prepare(const v1::Verification& options, const v1::Subject& subject,
                                 const Sides& sides, int jobs, Reporter& reporter,
                                 const std::filesystem::path& cache) {
  if (subject.target().has_dsn() && !subject.disposable()) {
    reporter.Notice(
        "A bug in the server can crash it, which ends every session on it. The search is "
        "kept small and stops at the first crash; --disposable unlocks all of it.");
  }
  reporter.Phase("probing the server", std::nullopt);
  ASSIGN_OR_RETURN(std::unique_ptr<ScenarioServer> server,
                   ScenarioServer::Open(*sides.target, subject));
  Prepared prepared{Executor(std::move(server)), {subject, sides, options}};
  Plan& plan = prepared.plan;
  if (sides.baseline != nullptr) {
    plan.baseline = ProbeBaseline(options, subject, *sides.baseline);
    if (absl::IsCancelled(plan.baseline.status())) return plan.baseline.status();
    if (!plan.baseline.ok()) {
      reporter.Notice(absl::StrCat("The baseline cannot be used, so nothing is compared with it: ",
                                   plan.baseline.status().message()));
    }
  }
  ASSIGN_OR_RETURN(plan.target, ProbeAbilities(prepared.target, subject, options, jobs,
                                               plan.baseline.ok() ? &*plan.baseline : nullptr));
  plan.cache = cache;
  RETURN_IF_ERROR(LoadCorpus(prepared.target, plan, reporter));
  if (plan.baseline.ok()) {
    std::string why_not = WhyResultsDiffer(plan.target.settings, plan.baseline->settings);
    if (sides.baseline->plan() == nullptr && jobs > 1)
      why_not = "several jobs would meet on the baseline (see --jobs)";
    plan.compares_with_baseline = why_not.empty();
    if (!why_not.empty())
      (*plan.target.evidence.mutable_ruled_out())[kSameAsBaseline] =
          "results are not compared, since " + why_not;
  }
  const ShippedExtension* pinned = sides.target->pinned_extension();
  if (pinned == nullptr) return prepared;
  CHECK_OK(google::protobuf::json::JsonStringToMessage(pinned->known_findings, &plan.shipped));
  if (plan.baseline.ok() && plan.baseline->shown.contains("global-table") &&
      !plan.target.shown.contains("global-table") && !plan.target.suspects.empty()) {
    reporter.Notice(
        pinned->name +
        " works on the baseline and not on the target. Where its source cannot be reached, it is a "
        "binary built for stock "
        "PostgreSQL: if the patch changes a struct or function that it uses, give its source "
        "with --extension, or leave it out with --table-kinds local.");
  }
  return prepared;
}

}  // namespace pgresidue
