#include "jobs/bench/measure.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/stop.h"
#include "jobs/bench/host.h"

namespace pgresidue::bench {
namespace {

// Short enough that most disturbances hit all sessions alike, and long enough for warm caches.
constexpr double kSliceSeconds = 0.02;

void Add(const Slice& slice, Slice& total) {
  total.transactions += slice.transactions;
  total.seconds += slice.seconds;
  for (const auto& [latency, count] : slice.latencies) total.latencies[latency] += count;
}

double Rate(const Slice& slice) { return static_cast<double>(slice.transactions) / slice.seconds; }

// How many transactions like those of `last` fill a slice.
int SliceSize(const Slice& last, double seconds) {
  const auto median =
      static_cast<double>(std::max<std::int64_t>(Percentile(last.latencies, 0.5), 1));
  return std::max(1, static_cast<int>(seconds * 1e6 / median));
}

// Returns the side's rate.
double Store(const Rounds& rounds, const Slice& total, v1::BenchmarkSample& sample) {
  sample.set_transactions(total.transactions);
  sample.set_mean_tps(Rate(total));
  const auto milliseconds = [&](double fraction) {
    return static_cast<double>(Percentile(total.latencies, fraction)) / 1000;
  };
  sample.set_p50_ms(milliseconds(0.50));
  sample.set_p95_ms(milliseconds(0.95));
  sample.set_p99_ms(milliseconds(0.99));
  const std::vector<double> rates = RoundRates(rounds);
  sample.mutable_round_tps()->Assign(rates.begin(), rates.end());
  return GeometricMean(rates);
}

void Store(const Ratio& ratio, v1::Interval& interval) {
  interval.set_low(ratio.low);
  interval.set_high(ratio.high);
}

}  // namespace

struct Measurement::Runner {
  // Says which session a failure is from.
  absl::Status Blame(const absl::Status& status) const {
    if (status.ok() || absl::IsCancelled(status)) return status;
    return {status.code(),
            absl::StrCat("the ", std::array{"baseline", "target", "limit"}.at(arm->role), " of \"",
                         arm->cell->name(), "\" failed: ", status.message())};
  }

  absl::Status RunSlice(double seconds) {
    ASSIGN_OR_RETURN(const Slice slice, session->Time(transactions));
    transactions = SliceSize(slice, seconds);
    rates.push_back(Rate(slice));
    Add(slice, total);
    return absl::OkStatus();
  }

  Arm* arm;
  std::unique_ptr<Session> session;
  int transactions = 1;  // Of its next slice.
  std::vector<double> rates;
  Slice total;
};

Measurement::Measurement(const CellGroup& group, const Setup& setup, const Side& target,
                         const Side& baseline)
    : group_(group), setup_(setup), target_(target), baseline_(baseline) {
  for (const v1::BenchmarkCell& cell : group.cells) {
    if (arms_.empty() || arms_.back().cell->tables() != cell.tables()) {
      arms_.push_back({&cell, Arm::kBaseline});
    }
    arms_.push_back({&cell, Arm::kTarget});
    if (setup.limit) arms_.push_back({&cell, Arm::kLimit});
  }
}

absl::Status Measurement::Open(Runner& runner, double slice_seconds) const {
  const v1::BenchmarkCell& cell = *runner.arm->cell;
  const bool on_target = runner.arm->role != Arm::kBaseline;
  Settings variant = on_target ? setup_.target_settings : Settings();
  for (const v1::Setting& setting : cell.variant().settings()) {
    if (on_target) variant.emplace_back(setting.name(), setting.value());
  }
  Workload workload = {cell.workload(), cell.tables(), cell.touched(), cell.indexes()};
  workload.preserves_rows = runner.arm->role == Arm::kLimit;
  ASSIGN_OR_RETURN(runner.session,
                   Session::Open(setup_, on_target ? target_ : baseline_, workload,
                                 cell.table_kind() == "global", variant, group_.data_dir));
  // The first transaction fills the caches, and the next few size the slices.
  for (int warm_up = 0; warm_up < 2; ++warm_up) RETURN_IF_ERROR(runner.RunSlice(slice_seconds));
  runner.rates.clear();
  runner.total = {};
  return absl::OkStatus();
}

absl::Status Measurement::Round(double seconds, const std::function<void(double)>& progress) {
  const int turns = std::max<int>(kFewestSlices, std::lround(seconds / kSliceSeconds));
  const double slice_seconds = seconds / turns;
  std::vector<Runner> runners;
  runners.reserve(arms_.size());
  for (Arm& arm : arms_) runners.push_back({&arm});
  // Removing many clusters in turn takes longer than a stopped job has to report its earlier
  // rounds. Their watchers remove them all at once when this process ends.
  const absl::Cleanup abandon = [&] {
    if (!StopRequested()) return;
    for (Runner& runner : runners) std::ignore = runner.session.release();
  };
  std::ranges::shuffle(runners, order_);
  double opened = 0;
  for (Runner& runner : runners) {
    progress(0.5 * opened++ / static_cast<double>(runners.size()));
    RETURN_IF_ERROR(runner.Blame(Open(runner, slice_seconds)));
    if (!runner.session->folder().empty()) file_system_ = FileSystemOf(runner.session->folder());
  }
  // Otherwise the first commits would wait for the writes of the set-up.
  if (!group_.data_dir.empty()) FlushFileSystem(group_.data_dir);

  for (int turn = 0; turn < turns; ++turn) {
    progress(0.5 + 0.5 * turn / turns);
    std::ranges::shuffle(runners, order_);
    for (Runner& runner : runners) {
      // A session whose single transactions overrun a slice sits out, but for evenly spaced turns.
      const bool is_ahead = runner.transactions == 1 && runner.total.seconds > turn * slice_seconds;
      if (is_ahead && std::ssize(runner.rates) > turn * kFewestSlices / turns) continue;
      RETURN_IF_ERROR(runner.Blame(runner.RunSlice(slice_seconds)));
    }
  }
  for (Runner& runner : runners) RETURN_IF_ERROR(runner.Blame(runner.session->Finish()));
  for (Runner& runner : runners) {
    runner.arm->slice_rates.push_back(std::move(runner.rates));
    Add(runner.total, runner.arm->total);
  }
  return absl::OkStatus();
}

const Measurement::Arm* Measurement::Find(Arm::Role role, int tables,
                                          const std::string& variant) const {
  const auto arm = std::ranges::find_if(arms_, [&](const Arm& each) {
    return each.role == role && each.cell->tables() == tables &&
           (role == Arm::kBaseline || each.cell->variant().name() == variant);
  });
  return arm == arms_.end() ? nullptr : &*arm;
}

std::vector<v1::BenchmarkCell> Measurement::Cells() const {
  if (arms_.front().slice_rates.empty()) return {};
  std::vector<v1::BenchmarkCell> cells = group_.cells;
  for (v1::BenchmarkCell& cell : cells) {
    const Arm& baseline = *Find(Arm::kBaseline, cell.tables(), "");
    const Arm& target = *Find(Arm::kTarget, cell.tables(), cell.variant().name());
    cell.set_file_system(file_system_);
    cell.set_baseline_tps(Store(baseline.slice_rates, baseline.total, *cell.mutable_baseline()));
    cell.set_target_tps(Store(target.slice_rates, target.total, *cell.mutable_target()));
    const Ratio ratio = Compare(target.slice_rates, baseline.slice_rates);
    cell.set_ratio(ratio.value);
    Store(ratio, *cell.mutable_ratio_interval());
    cell.set_outcome(Judge(ratio));
    if (const Arm* limit = Find(Arm::kLimit, cell.tables(), cell.variant().name())) {
      const Ratio share = Compare(target.slice_rates, limit->slice_rates);
      cell.set_limit_tps(GeometricMean(RoundRates(limit->slice_rates)));
      cell.set_share_of_limit(share.value);
      Store(share, *cell.mutable_share_of_limit_interval());
    }

    const Arm* one_table = Find(Arm::kTarget, 1, cell.variant().name());
    if (cell.tables() <= 1 || one_table == nullptr) continue;
    const Ratio kept = Compare(target.slice_rates, one_table->slice_rates);
    cell.set_kept(kept.value);
    Store(kept, *cell.mutable_kept_interval());
  }
  return cells;
}

}  // namespace pgresidue::bench
