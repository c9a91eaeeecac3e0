#include "postgres/cluster/provision.h"

#include <array>
#include <cctype>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/build/extension.h"
#include "postgres/build/meson.h"
#include "postgres/build/recipes.h"
#include "postgres/client/attached.h"
#include "postgres/cluster/cluster.h"
#include "postgres/cluster/regress.h"
#include "postgres/patch/diff.h"
#include "postgres/scripts/dump.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// A side on its way from a spec to an install.
struct PendingSide {
  const v1::ServerSpec& spec;
  bool is_target = false;
  int release = 0;
  std::optional<Build> build;
  std::optional<CacheEntry> built;
  std::optional<CacheEntry> extended;
  const ShippedExtension* pinned = nullptr;
  std::optional<v1::BrokenExtension> broken;
};

class PrivateSide final : public Side {
 public:
  struct Parts {
    v1::ServerDescription description;
    ClusterPlan plan;
    const ShippedExtension* pinned = nullptr;
    fs::path suite;
    std::optional<std::vector<ChangedFile>> changes;
  };
  explicit PrivateSide(Parts parts) : parts_(std::move(parts)) {}

  const v1::ServerDescription& description() const override { return parts_.description; }
  const ShippedExtension* pinned_extension() const override { return parts_.pinned; }
  absl::StatusOr<std::unique_ptr<Server>> Start() const override {
    return StartCluster(parts_.plan);
  }

  const std::vector<ChangedFile>* changes() const override {
    return parts_.changes ? &*parts_.changes : nullptr;
  }
  const ClusterPlan* plan() const override { return &parts_.plan; }

  absl::StatusOr<RegressOutcome> Regress(const RegressOptions& options,
                                         Reporter& reporter) const override {
    if (parts_.suite.empty()) return Side::Regress(options, reporter);
    ClusterPlan plan = parts_.plan;
    for (const v1::Setting& setting : options.settings) {
      plan.settings.emplace_back(setting.name(), setting.value());
    }
    const std::string phase = "running the regression suite on " + description().title();
    ASSIGN_OR_RETURN(
        SuiteResult result,
        RunSuite(parts_.suite, std::move(plan), options.tests, options.on_commit_tests_only,
                 options.patience, [&](double fraction) { reporter.Phase(phase, fraction); }));
    if (!result.differences.empty()) reporter.Artifact(options.artifact, result.differences);
    return RegressOutcome{std::move(result.tests), std::move(result.failed)};
  }

 private:
  const Parts parts_;
};

class AttachedSide final : public Side {
 public:
  AttachedSide(const v1::Connection& dsn, const std::string& table_am)
      : parameters_(dsn.parameters().begin(), dsn.parameters().end()),
        secrets_(dsn.secrets().begin(), dsn.secrets().end()) {
    description_.set_source(DescribeConnection(parameters_));
    description_.set_title("the server at " + description_.source());
    if (table_am.empty()) return;
    std::string& options = parameters_["options"];
    options += " -c default_table_access_method=";
    for (const char letter : table_am) {
      if (std::isspace(static_cast<unsigned char>(letter)) != 0 || letter == '\\') options += '\\';
      options += letter;
    }
  }

  const v1::ServerDescription& description() const override { return description_; }
  absl::StatusOr<std::unique_ptr<Server>> Start() const override {
    return Attach(parameters_, secrets_);
  }

 private:
  ConnectionParameters parameters_;
  ConnectionParameters secrets_;
  v1::ServerDescription description_;
};

v1::ServerDescription Describe(const PendingSide& side, const Install& install) {
  v1::ServerDescription description;
  description.set_version(install.version);
  description.set_install(install.bin.parent_path());
  if (!side.build) {
    description.set_title(
        absl::StrCat("PostgreSQL ", install.version, " in ", side.spec.install()));
    description.set_source(side.spec.install());
    return description;
  }
  const Recipe& recipe = side.build->recipe();
  description.set_title(ValidUtf8(recipe.title));
  description.set_source(recipe.source.origin);
  description.set_source_sha256(recipe.source.sha256);
  description.set_commit(recipe.source.commit);
  description.set_uncommitted_changes(recipe.source.uncommitted_changes);
  bool assertions = recipe.assertions;
  for (const std::string& argument : recipe.configure_args) {
    if (argument.ends_with("-cassert")) assertions = argument == "--enable-cassert";
    if (argument.starts_with("-Dcassert=")) assertions = argument == "-Dcassert=true";
  }
  description.set_assertions(assertions);
  description.set_unavailable_release(recipe.source.unavailable_release);
  if (side.broken) *description.mutable_broken_extension() = *side.broken;
  for (const PatchFile& patch : recipe.patches) {
    v1::AppliedPatch& applied = *description.add_patches();
    applied.set_name(ValidUtf8(patch.name));
    applied.set_sha256(patch.sha256);
    applied.set_fuzz(side.build->TakesFuzz(patch));
    for (const std::string& diff : patch.diffs) CountChanges(diff, applied);
  }
  description.mutable_passed_over()->Assign(recipe.passed_over.begin(), recipe.passed_over.end());
  return description;
}

std::string_view FirstWord(std::string_view text) { return text.substr(0, text.find(' ')); }

std::vector<std::string> InitdbArguments(const v1::Subject& subject) {
  return {subject.initdb_args().begin(), subject.initdb_args().end()};
}

absl::Status AddSetUp(const v1::Subject& subject, bool is_target, ClusterPlan& plan) {
  for (const v1::Setting& setting : subject.shared_settings()) {
    plan.settings.emplace_back(setting.name(), setting.value());
  }
  for (const v1::Setting& setting : subject.target_settings()) {
    if (is_target) plan.settings.emplace_back(setting.name(), setting.value());
  }
  for (const v1::File& file : subject.setup_sql()) {
    const absl::StatusOr<std::string> script = SetUpScript(file.content());
    if (!script.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(file.name(), ": ", script.status().message()));
    }
    plan.setup_scripts.emplace_back(file.name(), *script);
  }
  plan.table_am = subject.table_am();
  // The target has all the settings, and a shared one may mean nothing to the baseline.
  plan.checks_custom_settings = is_target;
  plan.user_sql = absl::StrJoin(subject.session_sql(), "\n");
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Side>> MakeSide(const PendingSide& side, const v1::Subject& subject,
                                               const std::vector<Source>& extensions,
                                               const fs::path& cache, Reporter& reporter) {
  if (side.spec.has_dsn()) {
    return std::make_unique<AttachedSide>(side.spec.dsn(), subject.table_am());
  }
  if (!side.spec.has_install() && !side.built) return nullptr;
  std::vector<CacheEntry> in_use;
  if (side.built) in_use.push_back(*side.built);
  if (side.pinned != nullptr) in_use.push_back(*side.extended);
  ASSIGN_OR_RETURN(Install install, InspectInstall(side.built ? in_use.back().path() / "install"
                                                              : fs::path(side.spec.install())));
  PrivateSide::Parts parts = {.description = Describe(side, install), .pinned = side.pinned};
  for (const Source& source : extensions) {
    ASSIGN_OR_RETURN(const Extension extension, BuildExtension(source, install, cache, reporter));
    in_use.push_back(extension.entry);
    install.additions.push_back(extension.addition);
    for (const std::string& name : extension.names) {
      parts.description.add_extensions(name);
      // The user's own release takes the place of the pinned one.
      if (side.broken && FirstWord(name) == FirstWord(side.broken->name()))
        parts.description.clear_broken_extension();
      if (parts.pinned != nullptr && FirstWord(name) == parts.pinned->name) parts.pinned = nullptr;
    }
  }
  if (parts.pinned != nullptr) parts.description.add_extensions(parts.pinned->title);
  if (side.built && IsFolder(side.built->path() / "regress")) {
    parts.suite = side.built->path() / "regress";
  }
  if (side.build && side.build->recipe().scope) {
    ASSIGN_OR_RETURN(parts.changes, LoadChanges(side.built->path() / kChangesFolder));
  }
  reporter.Phase("preparing the servers", std::nullopt);
  ASSIGN_OR_RETURN(parts.plan, PlanCluster(install, InitdbArguments(subject), cache));
  parts.plan.in_use = std::move(in_use);
  RETURN_IF_ERROR(AddSetUp(subject, side.is_target, parts.plan));
  return std::make_unique<PrivateSide>(std::move(parts));
}

// Gives the extension to every side that can have it, or to none. If it works on the baseline, the
// target gets it untried: a patch that breaks it must be found out, not spared.
absl::Status AddPinned(const ShippedExtension& extension, std::array<PendingSide, 2>& pending,
                       const v1::Subject& subject, const fs::path& cache, Reporter& reporter) {
  for (PendingSide& side : pending) {
    if (side.release != extension.major || side.pinned != nullptr) continue;
    absl::StatusOr<CacheEntry> entry =
        extension.install(*side.built, /*must_work=*/pending[0].pinned == nullptr,
                          InitdbArguments(subject), cache, reporter);
    if (absl::IsCancelled(entry.status())) return entry.status();
    if (!entry.ok()) {
      reporter.Notice(absl::StrCat("Going on without ", extension.title,
                                   " and its global temporary tables: ", entry.status().message()));
      const bool baseline_has_it = pending[0].pinned != nullptr;
      if (side.is_target && !side.build->recipe().patches.empty() &&
          (baseline_has_it || !absl::IsUnavailable(entry.status()))) {
        side.broken.emplace().set_name(extension.title);
        side.broken->set_error(ValidUtf8(entry.status().message(), 2000));
        side.broken->set_works_on_baseline(baseline_has_it &&
                                           absl::IsInvalidArgument(entry.status()));
      }
      for (PendingSide& each : pending) each.pinned = nullptr;
      break;
    }
    side.extended = *std::move(entry);
    side.pinned = &extension;
  }
  return absl::OkStatus();
}

// Settles which of the target's lines are counted.
absl::Status Vary(const Variation& variation, Recipes& recipes, Reporter& reporter) {
  if (recipes.target && variation.must_count) {
    if (recipes.baseline) recipes.target->scope = {recipes.baseline->source};
    if (!variation.whole_files.empty()) recipes.target->scope = {{}, variation.whole_files};
  }
  if (!recipes.target || !recipes.target->scope) {
    if (!variation.must_count) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the changed lines are those in which two sources differ: give a source with --patch, "
        "--base or --baseline-postgres");
  }
  Recipe& target = *recipes.target;
  target.replaced = variation.replaced;
  if (!target.replaced.empty() || !target.assertions) target.scope.reset();
  const bool has_own_compiler = std::ranges::any_of(
      target.configure_args, [](const std::string& each) { return each.starts_with("CC="); });
  if (!target.scope ||
      (!NeedsMeson(target.source.manifest) && (variation.must_count || !has_own_compiler)))
    return absl::OkStatus();
  target.scope.reset();
  const std::string why =
      NeedsMeson(target.source.manifest)
          ? "in a source that only Meson builds"
          : "with another compiler than ours (CC=), unless --coverage asks for it";
  if (variation.must_count) return absl::InvalidArgumentError("lines cannot be counted " + why);
  reporter.Notice("The changed lines are not counted " + why + ".");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RegressOutcome> Side::Regress(const RegressOptions&, Reporter&) const {
  return absl::InvalidArgumentError(absl::StrCat(
      "the regression suite needs a server built from source, unlike ", description().title()));
}

absl::StatusOr<Sides> Provision(const v1::Subject& subject, bool assertions, const fs::path& cache,
                                Reporter& reporter, const Variation& variation) {
  RETURN_IF_ERROR(ValidateSubject(subject));
  ForgetLibpqEnvironment();

  // Whatever can be refused without compiling is refused first.
  ASSIGN_OR_RETURN(Recipes recipes, ChooseRecipes(subject, assertions, cache, reporter));
  RETURN_IF_ERROR(Vary(variation, recipes, reporter));
  if (variation.without_baseline) {
    recipes.baseline.reset();
    recipes.baseline_release = 0;
  }
  std::vector<Source> extensions;
  for (const std::string& location : subject.extensions()) {
    ASSIGN_OR_RETURN(extensions.emplace_back(), GetSource(location, cache, reporter));
  }
  // The baseline is built first, for the target to derive from.
  std::array<PendingSide, 2> pending = {
      PendingSide{
          variation.without_baseline ? v1::ServerSpec::default_instance() : subject.baseline(),
          false, recipes.baseline_release},
      PendingSide{subject.target(), true, recipes.target_release}};
  for (PendingSide& side : pending) {
    if (std::optional<Recipe>& recipe = side.is_target ? recipes.target : recipes.baseline) {
      ASSIGN_OR_RETURN(Build build, Build::Prepare(*std::move(recipe), cache, reporter));
      side.build.emplace(std::move(build));
    } else if (side.spec.has_install() && (recipes.target || recipes.baseline)) {
      RETURN_IF_ERROR(InspectInstall(side.spec.install()).status());
    }
  }
  for (PendingSide& side : pending) {
    if (!side.build) continue;
    ASSIGN_OR_RETURN(side.built, side.build->Finish(reporter));
  }
  for (const ShippedExtension* extension : ShippedExtensions()) {
    RETURN_IF_ERROR(AddPinned(*extension, pending, subject, cache, reporter));
  }

  Sides sides;
  for (const PendingSide& side : pending) {
    ASSIGN_OR_RETURN((side.is_target ? sides.target : sides.baseline),
                     MakeSide(side, subject, extensions, cache, reporter));
  }
  return sides;
}

}  // namespace pgresidue
