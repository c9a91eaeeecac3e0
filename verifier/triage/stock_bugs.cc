#include "verifier/triage/stock_bugs.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace pgresidue {
namespace {

// Each is told by what the server says and by the steps that it needs, never by a version.
struct StockBug {
  std::string_view seen;
  std::string_view features;  // Parted by spaces.
  std::string_view words;
};

constexpr std::string_view kNoBuffer = "no empty local buffer available";
constexpr std::string_view kReadsTooFarAhead =
    "PostgreSQL reads ahead into more local buffers than it has, once temp_buffers has been reset";

constexpr auto kStockBugs = std::to_array<StockBug>({
    {"waiting for SafeSnapshot", "end-beside-transaction",
     "PostgreSQL's bug #19441: a session whose transactions are SERIALIZABLE READ ONLY DEFERRABLE "
     "waits for others before it drops its temporary tables"},
    {"error 58P01 (could not open file", "other-session-drops",
     "PostgreSQL cannot evict the dirty pages of a temporary table that another session has "
     "dropped"},
    {kNoBuffer, "small-buffers discard-all", kReadsTooFarAhead},
    {kNoBuffer, "small-buffers rollback", kReadsTooFarAhead},
    {kNoBuffer, "small-buffers rollback-to", kReadsTooFarAhead},
    {kNoBuffer, "temporary-object", kReadsTooFarAhead},
});

}  // namespace

std::string_view StockBugOf(const Violation& violation, const Features& features) {
  for (const StockBug& bug : kStockBugs) {
    if (absl::StrContains(violation.seen, bug.seen) &&
        std::ranges::includes(features, Features(absl::StrSplit(bug.features, ' '))))
      return bug.words;
  }
  return "";
}

}  // namespace pgresidue
