#include "verifier/postgres/provision.h"

#include "absl/strings/str_cat.h"
#include "verifier/postgres/attached.h"
#include "verifier/postgres/cluster.h"
#include "verifier/postgres/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

class PrivateSide final : public Side {
 public:
  PrivateSide(v1::ServerDescription description, ClusterPlan plan)
      : description_(std::move(description)), plan_(std::move(plan)) {}
  const v1::ServerDescription& description() const override { return description_; }
  bool has_pinned_pgtt() const override { return false; }
  absl::StatusOr<std::unique_ptr<Server>> Start() const override { return StartCluster(plan_); }
  const ClusterPlan* plan() const override { return &plan_; }

 private:
  v1::ServerDescription description_;
  ClusterPlan plan_;
};

class AttachedSide final : public Side {
 public:
  explicit AttachedSide(const v1::Connection& dsn)
      : parameters_(dsn.parameters().begin(), dsn.parameters().end()),
        secrets_(dsn.secrets().begin(), dsn.secrets().end()) {
    description_.set_source(DescribeConnection(parameters_));
    description_.set_title("the server at " + description_.source());
  }
  const v1::ServerDescription& description() const override { return description_; }
  bool has_pinned_pgtt() const override { return false; }
  absl::StatusOr<std::unique_ptr<Server>> Start() const override {
    return Attach(parameters_, secrets_);
  }

 private:
  ConnectionParameters parameters_;
  ConnectionParameters secrets_;
  v1::ServerDescription description_;
};

absl::StatusOr<std::unique_ptr<Side>> MakeSide(const v1::Subject& subject, bool is_target,
                                               const fs::path& cache) {
  const v1::ServerSpec& spec = is_target ? subject.target() : subject.baseline();
  if (spec.has_dsn()) return std::make_unique<AttachedSide>(spec.dsn());
  if (!spec.has_install()) return absl::UnimplementedError("sources cannot be built yet");
  ASSIGN_OR_RETURN(const Install install, InspectInstall(spec.install()));
  ASSIGN_OR_RETURN(
      ClusterPlan plan,
      PlanCluster(install, {subject.initdb_args().begin(), subject.initdb_args().end()}, cache));
  for (const auto& setting : subject.shared_settings()) {
    plan.settings.emplace_back(setting.name(), setting.value());
  }
  for (const auto& setting : subject.target_settings()) {
    if (is_target) plan.settings.emplace_back(setting.name(), setting.value());
  }
  for (const auto& file : subject.setup_sql()) {
    plan.setup_scripts.emplace_back(file.name(), file.content());
  }
  plan.table_am = subject.table_am();
  v1::ServerDescription description;
  description.set_title(absl::StrCat("PostgreSQL ", install.version, " in ", spec.install()));
  description.set_version(install.version);
  description.set_source(spec.install());
  description.set_install(spec.install());
  return std::make_unique<PrivateSide>(std::move(description), std::move(plan));
}

}  // namespace

absl::StatusOr<RegressOutcome> Side::Regress(const RegressOptions&, Reporter&) const {
  return absl::InvalidArgumentError(absl::StrCat(
      "the regression suite needs a server built from source, unlike ", description().title()));
}

absl::StatusOr<Sides> Provision(const v1::Subject& subject, bool, const fs::path& cache,
                                Reporter& reporter) {
  RETURN_IF_ERROR(ValidateSubject(subject));
  ForgetLibpqEnvironment();
  reporter.Phase("preparing the servers", std::nullopt);
  Sides sides;
  ASSIGN_OR_RETURN(sides.target, MakeSide(subject, true, cache));
  if (subject.baseline().kind_case() != v1::ServerSpec::KIND_NOT_SET) {
    ASSIGN_OR_RETURN(sides.baseline, MakeSide(subject, false, cache));
  }
  return sides;
}

}  // namespace pgresidue
