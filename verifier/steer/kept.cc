#include "verifier/steer/kept.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "verifier/model/model.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/statements/catalog.h"

namespace pgresidue {
namespace {

constexpr size_t kMostKeptBytes = 4 << 20;

bool CanRun(const v1::KeptScenario& kept, const SearchSpace& space) {
  const auto is_allowed = [&](const v1::Step& step) {
    return std::ranges::all_of(KindsOf(step),
                               [&](auto kind) { return space.kinds.contains(kind); }) &&
           std::ranges::all_of(step.parts(), [](const v1::Part& part) {
             return part.loop().count() <= 10'000 &&
                    (part.source().empty() || std::ranges::count(kCorpusKinds, part.kind()) > 0);
           });
  };
  return kept.step() >= 0 && kept.step() < kept.scenario().steps_size() &&
         std::ranges::all_of(kept.scenario().steps(), is_allowed) && Predict(kept.scenario());
}

}  // namespace

std::string DigestOfAbilities(const SearchSpace& space) {
  std::string text =
      absl::StrCat(absl::StrJoin(space.kinds, " "), "\n",
                   absl::StrJoin(space.new_bytes, " ", absl::PairFormatter("=")), "\n",
                   space.kept_bytes, " ", space.local_tables, " ", space.max_tables);
  // The steps of another release's templates may no longer be right.
  absl::StrAppend(&text, "\n", BuiltInCatalog().digest);
  for (const auto& [name, values] : space.varied_settings)
    absl::StrAppend(&text, "\n", name, "=", absl::StrJoin(values, ","));
  for (const Dialect& dialect : space.dialects) {
    absl::StrAppend(&text, "\n", dialect.native);
    for (const auto& [choice, answer] : dialect.answers)
      absl::StrAppend(&text, " ", choice, "=", answer.value, answer.sqlstate);
  }
  return Sha256(text);
}

absl::StatusOr<v1::KeptScenarios> ParseKept(std::string_view bytes, const SearchSpace& space) {
  v1::KeptScenarios file;
  if (!file.ParseFromString(bytes) || (!bytes.empty() && file.abilities().empty()))
    return absl::InvalidArgumentError("it is not a corpus that pgresidue has written");
  v1::KeptScenarios usable;
  if (file.abilities() != DigestOfAbilities(space)) return usable;
  for (v1::KeptScenario& kept : *file.mutable_scenarios()) {
    if (usable.scenarios_size() < kMostKept && CanRun(kept, space))
      *usable.add_scenarios() = std::move(kept);
  }
  return usable;
}

v1::KeptScenarios JoinKept(const std::vector<v1::KeptScenarios>& lists, const SearchSpace& space) {
  v1::KeptScenarios all;
  all.set_abilities(DigestOfAbilities(space));
  std::set<std::string> seen;
  size_t bytes = 0;
  for (int rank = 0; rank < kMostKept; ++rank) {
    for (const v1::KeptScenarios& list : lists) {
      if (rank >= list.scenarios_size() || all.scenarios_size() == kMostKept) continue;
      const std::string content = list.scenarios(rank).SerializeAsString();
      if (bytes + content.size() > kMostKeptBytes || !seen.insert(content).second) continue;
      bytes += content.size();
      *all.add_scenarios() = list.scenarios(rank);
    }
  }
  return all;
}

}  // namespace pgresidue
