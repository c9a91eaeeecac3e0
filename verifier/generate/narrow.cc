#include "verifier/generate/narrow.h"

#include <algorithm>

#include "absl/strings/str_split.h"

namespace pgresidue {
namespace {

// Enough to write, commit and look, on tables of each sort and in any number.
constexpr std::string_view kBasics =
    "create-table create-after-write insert select begin commit rollback measure primary-key toast "
    "preserve-rows on-commit-drop global-table first-use reconnect write-many write-all setting";

// What a kind builds on beyond those.
std::string_view NeedsOf(std::string_view kind) {
  static const std::map<std::string_view, std::string_view> needs = {
      {"add-foreign-key", "foreign-key"},
      {"attach-detach", "partition"},
      {"bitmap-scan", "index-scan"},
      {"call", "procedure-commit"},
      {"commit-in-cursor-loop", "do-block"},
      {"create-index", "btree-index"},
      {"deferred-foreign-key", "foreign-key"},
      {"drop-foreign-key", "foreign-key"},
      {"drop-index", "btree-index"},
      {"drop-many", "drop-table"},
      {"exception-block", "do-block"},
      {"foreign-ddl", "multi-statement"},
      {"foreign-drop", "permanent-table inheritance"},
      {"foreign-parent", "permanent-table inheritance"},
      {"foreign-key-chain", "foreign-key add-foreign-key"},
      {"index-only-scan", "index-scan"},
      {"insert-reference", "foreign-key"},
      {"maintain-many", "stale-flag"},
      {"nested-change", "rollback-to release drop-table"},
      {"no-inherit", "inheritance"},
      {"partitioned-foreign-key", "partitioned-key foreign-key"},
      {"partitioned-key", "partition"},
      {"procedure-commit", "do-block"},
      {"race", "shared-change"},
      {"release", "savepoint"},
      {"rollback-to", "savepoint"},
      {"routed-copy", "partition"},
      {"routed-insert", "partition"},
      {"row-movement", "partition"},
      {"session-end", "permanent-table"},
      {"shared-change", "race"},
      {"statement-after-error", "failing-statement"},
      {"wrapped-definition", "multi-statement pipeline do-block"},
  };
  if (const auto found = needs.find(kind); found != needs.end()) return found->second;
  return kind.ends_with("-index") ? "create-index" : "";
}

void AddWithNeeds(std::string_view names, KindNames& kinds) {
  for (const std::string_view name : absl::StrSplit(names, ' ', absl::SkipEmpty())) {
    if (kinds.emplace(name).second) AddWithNeeds(NeedsOf(name), kinds);
  }
}

}  // namespace

void Narrow(const std::vector<std::string>& only, SearchSpace& space) {
  KindNames kept;
  for (const StepKind& kind : AllStepKinds()) {
    if (std::ranges::count(only, kind.name) > 0) AddWithNeeds(kind.name, kept);
  }
  if (kept.empty()) return;
  space.favoured = kept;
  AddWithNeeds(kBasics, kept);
  std::erase_if(space.kinds, [&](const std::string& kind) { return !kept.contains(kind); });
}

}  // namespace pgresidue
