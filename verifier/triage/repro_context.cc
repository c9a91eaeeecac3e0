#include "verifier/triage/repro_context.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"
#include "base/text.h"
#include "verifier/execute/fixtures.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/shrink/features.h"

namespace pgresidue {
namespace {

// A session makes the settings that it can, on a server that has them. The others are named.
void AddSetting(const v1::Setting& setting, ScenarioServer& server, ReproContext& context) {
  const std::string name = SqlLiteral(setting.name());
  const Reply fixed =
      server.janitor().Query(absl::Substitute("SELECT 1 FROM pg_settings WHERE lower(name) = "
                                              "lower($0) AND context NOT IN ('user', 'superuser')",
                                              name));
  if (!fixed.ok() || !fixed.rows.empty()) {
    context.remarks.push_back(absl::Substitute("Start the server with $0 = $1 in postgresql.conf",
                                               setting.name(), SqlLiteral(setting.value())));
    return;
  }
  // A name with a dot can be set whether or not anything defines it.
  context.prelude.push_back(
      absl::StrCat("SELECT set_config(", name, ", ", SqlLiteral(setting.value()), ", false)",
                   absl::StrContains(setting.name(), '.')
                       ? ""
                       : " WHERE current_setting(" + name + ", true) IS NOT NULL"));
}

}  // namespace

ReproContext ContextOf(const Counterexample& example, const v1::Subject& subject,
                       ScenarioServer& server) {
  const bool global = NeedsExtension(example.scenario);
  ReproContext context{.remarks = {example.violation.summary}, .prelude = server.Prelude(global)};
  for (const auto* settings : {&subject.shared_settings(), &subject.target_settings()}) {
    for (const v1::Setting& setting : *settings) AddSetting(setting, server, context);
  }
  for (const v1::File& script : subject.setup_sql()) {
    context.remarks.push_back("The database had been set up by " + script.name());
  }
  if (CountTables(example.scenario) > kMostTablesWithDefaultLocks) {
    context.remarks.emplace_back("So many tables need a raised max_locks_per_transaction");
  }
  if (const Repetition& repetition = example.repetition; repetition.rate > 0) {
    context.remarks.push_back(
        absl::StrFormat("It shows in about 1 %s in %.0f%s", repetition.in_rounds ? "round" : "run",
                        std::max(2.0, 1 / repetition.rate),
                        repetition.in_rounds ? "" : ", so run this until it fails"));
  }
  if (global && server.extension() != nullptr && server.is_private()) {
    context.setup.push_back("CREATE EXTENSION IF NOT EXISTS " + server.extension()->name);
  }
  if (NeedsReplicas(example.scenario)) {
    context.remarks.emplace_back(
        "It needs replicas of the table pgr_replicated (id int, note text); `pgresidue replay` "
        "sets them up");
  }
  for (const v1::Step& step : example.scenario.steps()) {
    if (step.server() == v1::Step::SERVER_UNSPECIFIED) continue;
    context.remarks.push_back(
        absl::StrCat("Session c", step.connection(), " is ",
                     step.server() == v1::Step::SERVER_DUMP      ? "a run of pg_dump"
                     : step.server() == v1::Step::SERVER_STANDBY ? "on the standby"
                                                                 : "on the subscriber"));
  }
  if (NeedsOwnDatabase(example.scenario))
    context.remarks.emplace_back("Run it in a new database, since it may leave objects there");
  if (absl::c_any_of(example.scenario.steps(), ArmsFailure)) {
    context.remarks.emplace_back(
        "pg_ls_dir makes a system call of the next statement fail, in a cluster that `pgresidue "
        "shell` starts");
  }
  const Features features = FeaturesOf(example.scenario, example.prediction);
  for (const Fixture& fixture : AllFixtures()) {
    if (!server.is_private() || !features.contains(std::string(fixture.kind))) continue;
    context.setup.insert(context.setup.end(), fixture.statements.begin(), fixture.statements.end());
  }
  return context;
}

}  // namespace pgresidue
