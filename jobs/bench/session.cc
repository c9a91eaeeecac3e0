#include "jobs/bench/session.h"

#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/tools.h"
#include "postgres/cluster/provision.h"

namespace pgresidue::bench {

namespace fs = std::filesystem;

absl::StatusOr<std::unique_ptr<Server>> StartServer(const Setup& setup, const Side& side,
                                                    const Settings& variant,
                                                    const fs::path& data_folder) {
  if (side.plan() == nullptr) return side.Start();
  ClusterPlan plan = *side.plan();
  plan.stock_settings = true;
  plan.settings.insert(plan.settings.begin(), setup.settings.begin(), setup.settings.end());
  plan.settings.insert(plan.settings.end(), variant.begin(), variant.end());
  plan.data_folder = data_folder;
  return StartCluster(plan);
}

absl::StatusOr<std::unique_ptr<Session>> Session::Open(const Setup& setup, const Side& side,
                                                       Workload workload, bool global,
                                                       const Settings& variant,
                                                       const fs::path& data_dir) {
  const ClusterPlan* plan = side.plan();
  workload.session_sql = setup.session_sql;
  workload.transaction = setup.transaction;
  workload.distinct_keys = setup.limit;
  if (plan == nullptr) workload.session_settings = variant;
  if (global) {
    workload.global_prefix =
        absl::StrCat("pgresidue_bench_", absl::Hex(std::random_device()(), absl::kZeroPad8), "_");
    if (const ShippedExtension* extension = plan != nullptr ? plan->extension : nullptr) {
      workload.session_sql.insert(workload.session_sql.begin(), "LOAD '" + extension->name + "'");
    }
  }
  std::unique_ptr<Session> session(new Session(setup, std::move(workload)));
  if (plan != nullptr && !data_dir.empty()) {
    ASSIGN_OR_RETURN(session->data_, GuardedFolder::Create(data_dir));
    if (const auto& account = plan->install.account) {
      RETURN_IF_ERROR(GiveFolder(session->data_->path(), *account));
    }
  }
  ASSIGN_OR_RETURN(session->server_,
                   StartServer(setup, side, variant, session->data_ ? session->data_->path() : ""));
  RETURN_IF_ERROR(session->Explain(session->Prepare()));
  if (session->workload_.preserves_rows) RETURN_IF_ERROR(session->Empty());
  return session;
}

absl::Status Session::Prepare() {
  RETURN_IF_ERROR(Connect());
  RETURN_IF_ERROR(InBatches(kCreate, workload_.tables));
  if (workload_.global_prefix.empty()) return absl::OkStatus();
  // A server that only tolerates the keyword made local tables, which a new session cannot see.
  RETURN_IF_ERROR(Connect());
  absl::Status used = InBatches(kUse, workload_.touched);
  if (!absl::StrContains(used.message(), absl::StrCat('"' + workload_.global_prefix, "1\""))) {
    return used;
  }
  return absl::FailedPreconditionError(
      "the server has no global temporary tables, since a second session cannot see one: install "
      "and load an extension that has them, or measure local tables");
}

absl::Status Session::Connect() {
  pgbench_.reset();
  ASSIGN_OR_RETURN(
      pgbench_, Pgbench::Start(setup_.pgbench, server_->parameters(), WorkloadScript(workload_)));
  absl::Status started = pgbench_->Step(kStartSession);
  if (!absl::IsUnavailable(started) || !absl::StrContains(started.message(), "ERROR:")) {
    return started;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the session SQL or a variant's setting failed:\n", started.message()));
}

absl::Status Session::InBatches(Step step, int tables) {
  for (int first = 1; first <= tables; first += kBatch)
    RETURN_IF_ERROR(pgbench_->Step(step, first));
  return absl::OkStatus();
}

// The transaction after it fills the caches again, and is not timed either.
absl::Status Session::Empty() {
  rows_kept_ = 0;
  RETURN_IF_ERROR(InBatches(
      kEmpty, workload_.name == "insert-all" ? workload_.touched : std::min(1, workload_.tables)));
  return pgbench_->Time(1).status();
}

absl::StatusOr<Slice> Session::Time(int transactions) {
  // A table that grew would be slower than the true limit, and flatter the target.
  constexpr int kMostRowsKept = 200;
  if (workload_.preserves_rows && workload_.name != "read-one") {
    if (rows_kept_ > kMostRowsKept) RETURN_IF_ERROR(Empty());
    rows_kept_ += transactions;
  }
  absl::StatusOr<Slice> slice = pgbench_->Time(transactions);
  RETURN_IF_ERROR(Explain(slice.status()));
  return slice;
}

absl::Status Session::Finish() {
  if (workload_.tables > 0 && !workload_.preserves_rows)
    RETURN_IF_ERROR(pgbench_->Step(kCheckEmpty));
  if (server_->is_private()) return absl::OkStatus();
  // A server may refuse to drop a global table that the session has used.
  if (!workload_.global_prefix.empty()) RETURN_IF_ERROR(Connect());
  return InBatches(kDrop, workload_.tables);
}

fs::path Session::folder() const {
  if (!server_->is_private()) return {};
  return data_ ? data_->path() : fs::path(server_->parameters().at("host"));
}

absl::Status Session::Explain(const absl::Status& status) {
  // pgbench has already quoted an error, but knows nothing of a crash.
  if (!absl::IsUnavailable(status) || absl::StrContains(status.message(), "ERROR:")) return status;
  const std::string log = LastLines(server_->TakeLog(), 6);
  return log.empty() ? status : absl::UnavailableError(absl::StrCat(status.message(), "\n", log));
}

}  // namespace pgresidue::bench
