#include "verifier/triage/stock_bugs.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace pgresidue {
namespace {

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
    {"ent->cmin == change->data.tuplecid.cmin", "",
     "PostgreSQL's logical decoding fails an assertion when a catalog row takes the place of one "
     "that a rolled-back subtransaction made",
     /*erratic=*/true},
    {kNoBuffer, "small-buffers discard-all", kReadsTooFarAhead},
    {kNoBuffer, "small-buffers rollback", kReadsTooFarAhead},
    {kNoBuffer, "small-buffers rollback-to", kReadsTooFarAhead},
    {kNoBuffer, "temporary-object", kReadsTooFarAhead},
});

}  // namespace

const StockBug* FindStockBug(const Violation& violation, const Features& features) {
  for (const StockBug& bug : kStockBugs) {
    if (absl::StrContains(violation.seen, bug.seen) &&
        std::ranges::includes(features,
                              Features(absl::StrSplit(bug.features, ' ', absl::SkipEmpty()))))
      return &bug;
  }
  return nullptr;
}

}  // namespace pgresidue
