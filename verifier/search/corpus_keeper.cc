#include "verifier/search/corpus_keeper.h"

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "verifier/steer/kept.h"

namespace pgresidue {
namespace {

constexpr char kCorpusFile[] = "corpus";

// It stays the same while a patch is edited, as long as that changes the same files.
std::string KeyOfCorpus(const Plan& plan) {
  std::string key = DigestOfAbilities(plan.target.space);
  for (const ChangedFile& file : *plan.sides.target->changes())
    absl::StrAppend(&key, "\n", file.path);
  for (const v1::Setting& setting : plan.subject.target_settings())
    absl::StrAppend(&key, "\n", setting.name(), "=", setting.value());
  return CacheKey({"kept scenarios", key});
}

}  // namespace

absl::StatusOr<CorpusKeeper> CorpusKeeper::Open(Plan& plan, Reporter& reporter) {
  const v1::Verification& options = plan.options;
  const SearchSpace& space = plan.target.space;
  CorpusKeeper keeper;
  const absl::StatusOr<v1::KeptScenarios> given = ParseKept(options.corpus().content(), space);
  if (!given.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--corpus ", options.corpus().name(), ": ", given.status().message()));
  }
  plan.steers = !options.no_steering() && plan.sides.target->changes() != nullptr;
  if (!plan.steers) return keeper;
  plan.starting_corpus = *given;
  keeper.has_file_ = !options.corpus().name().empty();
  if (given->scenarios().empty() && !options.corpus().content().empty()) {
    reporter.Notice(absl::StrCat("The search starts afresh, since ", options.corpus().name(),
                                 " has no scenario for a server with these abilities."));
  }
  if (options.has_corpus() || options.has_scenarios() || plan.cache.empty()) return keeper;
  const absl::StatusOr<CacheEntry> entry =
      CacheEntry::Open(plan.cache, "clusters", KeyOfCorpus(plan));
  if (!entry.ok() ||
      !entry->Fill("scenarios that reached new code", [](const auto&) { return absl::OkStatus(); })
           .ok())
    return keeper;
  keeper.entry_ = *entry;
  plan.starting_corpus = ParseKept(ReadFile(entry->path() / kCorpusFile).value_or(""), space)
                             .value_or(v1::KeptScenarios());
  return keeper;
}

void CorpusKeeper::Save(const v1::KeptScenarios& kept, Reporter& reporter) const {
  if (kept.scenarios().empty()) return;
  if (has_file_) reporter.Artifact(kCorpusFile, kept.SerializeAsString());
  // Without it, the next search only starts further back.
  if (entry_) WriteFile(entry_->path() / kCorpusFile, kept.SerializeAsString()).IgnoreError();
}

}  // namespace pgresidue
