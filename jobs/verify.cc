// A search.

#include "verifier/search/verify.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "jobs/coverage.h"
#include "jobs/kind.h"
#include "verifier/check/check.h"
#include "verifier/generate/choices.h"
#include "verifier/statements/catalog.h"
#include "verifier/triage/intended.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

constexpr int kMostJobs = 64;
constexpr int kMostSeconds = 7 * 24 * 3600;
constexpr int64_t kMostScenarios = 1'000'000'000;
constexpr int kMostShards = 10'000;

absl::Status ValidateName(std::string_view field, const std::string& name) {
  std::set<std::string_view> names;
  for (const Property& property : AllProperties()) names.insert(property.name);
  for (const StepKind& kind : AllStepKinds()) names.insert(kind.name);
  if (names.contains(name)) return absl::OkStatus();
  return Refuse("verification.$2: '$0' is neither a step kind nor a property; they are: $1", name,
                absl::StrJoin(names, ", "), field);
}

absl::Status ValidateVary(const v1::VariedSetting& varied, const v1::Subject& subject) {
  if (varied.name().empty() || varied.values().empty() || varied.values_size() > kMostListed) {
    return Refuse("verification.vary: each setting needs a name and 1 to $0 values", kMostListed);
  }
  for (const auto* fixed : {&subject.target_settings(), &subject.shared_settings()}) {
    for (const v1::Setting& setting : *fixed) {
      if (absl::EqualsIgnoreCase(setting.name(), varied.name())) {
        return Refuse("verification.vary: $0 is also set to one value", varied.name());
      }
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateDialect(const v1::Verification& options) {
  std::set<std::string> implementations = {"native"};
  for (const auto* extension : ShippedExtensions()) implementations.insert(extension->name);
  if (!options.global_tables().empty() && !implementations.contains(options.global_tables())) {
    return Refuse("verification.global_tables must be $0", absl::StrJoin(implementations, " or "));
  }
  if ((!options.dialect().empty() || !options.global_tables().empty()) &&
      options.table_kinds_size() == 1 && options.table_kinds(0) == "local") {
    return Refuse("verification.dialect and global_tables need the table kind global");
  }
  for (const v1::Setting& pin : options.dialect()) {
    const auto choice = std::ranges::find(AllChoices(), pin.name(), &Choice::name);
    if (choice == AllChoices().end()) {
      return Refuse("verification.dialect: there is no choice '$0'; they are: $1", pin.name(),
                    absl::StrJoin(AllChoices(), ", ", [](std::string* out, const Choice& each) {
                      out->append(each.name);
                    }));
    }
    std::set<std::string_view> values = {choice->usual,
                                         choice->if_empty.empty() ? "refused" : choice->if_empty};
    if (choice->may_wait) values.insert("waits");
    if (!values.contains(pin.value()))
      return Refuse("verification.dialect: $0 must be $1", pin.name(),
                    absl::StrJoin(values, " or "));
  }
  return absl::OkStatus();
}

absl::Status ValidateSearch(const v1::RunSpec& spec) {
  const v1::Verification& options = spec.verification();
  const v1::Subject& subject = spec.subject();
  if (options.has_duration_seconds() &&
      (std::isnan(options.duration_seconds()) || options.duration_seconds() <= 0 ||
       options.duration_seconds() > kMostSeconds)) {
    return Refuse("verification.duration_seconds must be above 0 and at most $0 (a week)",
                  kMostSeconds);
  }
  if (options.has_scenarios() &&
      (options.scenarios() < 1 || options.scenarios() > kMostScenarios)) {
    return Refuse("verification.scenarios must be from 1 to $0", kMostScenarios);
  }
  if (options.jobs() < 0 || options.jobs() > kMostJobs) {
    return Refuse("verification.jobs must be from 1 to $0", kMostJobs);
  }
  if (options.jobs() > 1 && subject.target().has_dsn()) {
    return Refuse(
        "verification.jobs must be 1 on a running server, where one job's crash would end the "
        "others' sessions");
  }
  const v1::Shard& shard = options.shard();
  if (options.has_shard() &&
      (shard.index() < 1 || shard.index() > shard.count() || shard.count() > kMostShards)) {
    return Refuse("verification.shard needs 1 <= index <= count <= $0", kMostShards);
  }
  for (const std::string& kind : options.table_kinds()) {
    if (kind != "local" && kind != "global") {
      return Refuse("verification.table_kinds: '$0' is neither local nor global", kind);
    }
  }
  for (const std::string& name : options.skip()) RETURN_IF_ERROR(ValidateName("skip", name));
  for (const std::string& name : options.only()) {
    RETURN_IF_ERROR(ValidateName("only", name));
    if (std::ranges::count(options.skip(), name) > 0)
      return Refuse("verification.only: $0 is also skipped", name);
  }
  if (std::isnan(options.require_coverage()) || options.require_coverage() < 0 ||
      options.require_coverage() > 100) {
    return Refuse("verification.require_coverage must be a percentage from 0 to 100");
  }
  if (options.cover_files_size() > 256) return Refuse("verification.cover_files: at most 256");
  if (options.require_coverage() > 0 && options.has_shard()) {
    return Refuse("verification.require_coverage cannot be judged by one shard");
  }
  for (const v1::VariedSetting& varied : options.vary())
    RETURN_IF_ERROR(ValidateVary(varied, subject));
  if (options.known_size() > kMostListed)
    return Refuse("verification.known: at most $0", kMostListed);
  RETURN_IF_ERROR(ValidateIntended("verification", options.intended()));
  if (options.regress() && (subject.target().has_dsn() || subject.target().has_install())) {
    return Refuse("verification.regress needs a target that is built from source");
  }
  return ValidateDialect(options);
}

absl::StatusOr<v1::JobResult> RunVerification(Job& job) {
  const v1::Verification& options = job.spec.verification();
  RETURN_IF_ERROR(ProvisionCounted(job, options));
  ASSIGN_OR_RETURN(v1::JobResult result, VerifyAndCount(job, options));
  if (options.regress() && options.shard().index() <= 1 && result.evidence().shortfall().empty()) {
    const auto regress = Regress({}, /*both=*/true, job.sides, job.reporter);
    if (regress.ok()) *result.mutable_regress() = *regress;
    FallShort({regress.status().code(),
               absl::StrCat("the regression suite did not run: ", regress.status().message())},
              *result.mutable_evidence());
  }
  return result;
}

}  // namespace

std::string OwnCodeOfSearch(const v1::Verification& search, std::string_view prefix) {
  if (!search.corpus().content().empty()) return absl::StrCat(prefix, "corpus");
  if (!search.sql().empty()) return absl::StrCat(prefix, "sql");
  return search.vary().empty() ? "" : absl::StrCat(prefix, "vary");
}

std::vector<JobKind> VerifyJobs() {
  return {{v1::RunSpec::kVerification, RunVerification, RuleOnSearch, ValidateSearch,
           JobKind::Builds::kNothing, [](const v1::RunSpec& spec) {
             return OwnCodeOfSearch(spec.verification(), "run.spec.verification.");
           }}};
}

}  // namespace pgresidue
