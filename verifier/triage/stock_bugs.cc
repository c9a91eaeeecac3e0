#include "verifier/triage/stock_bugs.h"

#include <array>

#include "absl/strings/match.h"

namespace pgresidue {
namespace {

// Each is told by what the server says and by a step that it needs, never by a version.
struct StockBug {
  std::string_view seen;
  std::string_view feature;
  std::string_view words;
};

constexpr auto kStockBugs = std::to_array<StockBug>({
    {"waiting for SafeSnapshot", "end-beside-transaction",
     "PostgreSQL's bug #19441: a session whose transactions are SERIALIZABLE READ ONLY DEFERRABLE "
     "waits for others before it drops its temporary tables"},
    {"error 58P01 (could not open file", "other-session-drops",
     "PostgreSQL cannot evict the dirty pages of a temporary table that another session has dropped"},
});

}  // namespace

std::string_view StockBugOf(const Violation& violation, const Features& features) {
  for (const StockBug& bug : kStockBugs) {
    if (absl::StrContains(violation.seen, bug.seen) && features.contains(std::string(bug.feature)))
      return bug.words;
  }
  return "";
}

}  // namespace pgresidue
