#include "verifier/generate/narrow.h"

#include <algorithm>

#include "absl/strings/str_split.h"

namespace pgresidue {
namespace {

// Enough to write, commit and check, on tables of each sort and in any number.
constexpr std::string_view kBasics =
    "create-table create-after-write insert select begin commit rollback measure primary-key toast "
    "preserve-rows on-commit-drop global-table first-use reconnect write-many write-all setting";

void AddWithNeeds(std::string_view name, KindNames& kinds) {
  if (!kinds.emplace(name).second) return;
  for (const std::string& other : FindKind(name)->builds_on) AddWithNeeds(other, kinds);
}

}  // namespace

void Narrow(const std::vector<std::string>& only, SearchSpace& space) {
  KindNames kept;
  for (const StepKind& kind : AllStepKinds()) {
    if (std::ranges::count(only, kind.name) > 0) AddWithNeeds(kind.name, kept);
  }
  if (kept.empty()) return;
  space.favoured = kept;
  for (const std::string_view name : absl::StrSplit(kBasics, ' ')) AddWithNeeds(name, kept);
  std::erase_if(space.kinds, [&](const std::string& kind) { return !kept.contains(kind); });
}

}  // namespace pgresidue
