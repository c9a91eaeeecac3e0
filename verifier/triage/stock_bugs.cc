#include "verifier/triage/stock_bugs.h"

#include <array>

#include "absl/strings/match.h"
#include "verifier/model/model.h"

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
    {"error 58P01 (could not open file \"pg_tblspc/", "constrain tablespace",
     "PostgreSQL's ALTER COLUMN TYPE keeps an index's file, and records the index in a tablespace "
     "that temp_tablespaces has named since"},
    {"ent->cmin == change->data.tuplecid.cmin", "",
     "PostgreSQL's logical decoding fails an assertion when a catalog row takes the place of one "
     "that a rolled-back subtransaction made",
     /*erratic=*/true},
    {kNoBuffer, "small-buffers discard-all", kReadsTooFarAhead},
    {kNoBuffer, "small-buffers rollback", kReadsTooFarAhead},
    {kNoBuffer, "small-buffers rollback-to", kReadsTooFarAhead},
    {kNoBuffer, "temporary-object", kReadsTooFarAhead},
});

constexpr StockBug kCrashOnBrokenIndex = {.words =
                                              "PostgreSQL can crash on an index that a failed "
                                              "commit has left out of step with its table",
                                          .undefined = true};

bool FollowsFailedCommit(const v1::Scenario& scenario) {
  Model model;
  for (int i = 0; i + 1 < scenario.steps_size(); ++i) model.Apply(scenario.steps(i));
  return model.session(scenario.steps().rbegin()->connection()).damaged;
}

}  // namespace

const StockBug* FindStockBug(const Counterexample& example) {
  const Violation& violation = example.violation;
  const Features features = FeaturesOf(example.scenario, example.prediction);
  for (const StockBug& bug : kStockBugs) {
    if (absl::StrContains(violation.seen, bug.seen) && std::ranges::includes(features, bug.Needs()))
      return &bug;
  }
  return violation.IsCrashOrHang() && FollowsFailedCommit(example.scenario) ? &kCrashOnBrokenIndex
                                                                            : nullptr;
}

}  // namespace pgresidue
