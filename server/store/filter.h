#pragma once

// A RunFilter in the store's terms, and the size of what it selects.

#include <string>
#include <vector>

#include "server/store/store.h"
#include "server/store/store_format.h"

namespace pgresidue {

// No page is larger: gRPC's clients refuse 4 MB by default.
inline constexpr std::size_t kPageBytes = 3 << 20;

inline std::vector<std::string> Tags(const v1::RunFilter& filter) {
  std::vector<std::string> tags;
  if (filter.verdict() != v1::VERDICT_UNSPECIFIED) tags.push_back(VerdictTag(filter.verdict()));
  if (!filter.target().empty()) tags.push_back(TargetTag(filter.target()));
  if (!filter.benchmark_cell().empty()) tags.push_back(CellTag(filter.benchmark_cell()));
  for (const auto& [key, value] : filter.labels()) tags.push_back(LabelTag(key, value));
  return tags;
}

struct IdRange {
  RunId first = 1;
  RunId last = Store::kFirstPage - 1;
};

// The IDs of the runs created within the filter's times.
inline absl::StatusOr<IdRange> CreatedWithin(Database& database, const v1::RunFilter& filter) {
  const std::string last_before =
      "SELECT id FROM runs WHERE created < ? ORDER BY created DESC, id DESC LIMIT 1";
  IdRange range;
  if (filter.has_since()) {
    ASSIGN_OR_RETURN(range.first, database.Number(last_before, {Micros(filter.since())}));
    ++range.first;
  }
  if (filter.has_until()) {
    ASSIGN_OR_RETURN(range.last, database.Number(last_before, {Micros(filter.until())}));
  }
  return range;
}

}  // namespace pgresidue
