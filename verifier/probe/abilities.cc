#include "verifier/probe/abilities.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "profiles/profile.h"
#include "verifier/generate/narrow.h"
#include "verifier/probe/dialect.h"
#include "verifier/probe/kept_storage.h"
#include "verifier/probe/limits.h"
#include "verifier/probe/prober.h"
#include "verifier/probe/varied_settings.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

constexpr char kGlobalTable[] = "global-table";

// Tables are global if a second connection has the definition. Stock PostgreSQL accepts the keyword
// and makes a local table.
std::vector<v1::Step> GlobalTableProbe(bool native, const ShippedExtension* to_create) {
  v1::Table table;
  table.set_name("pgr_probe_global");
  table.set_scope(v1::Table::SCOPE_GLOBAL);
  table.set_native(native);
  std::vector<v1::Step> steps = {MakeStep({plain::CreateTable(table)}),
                                 MakeStep({}, v1::Step::FORM_DISCONNECT),
                                 MakeStep({plain::Select(table.name())})};
  steps.back().set_connection(1);
  if (to_create != nullptr) {
    steps.insert(
        steps.begin(),
        MakeStep({MakePart(kGlobalTable, "CREATE EXTENSION IF NOT EXISTS " + to_create->name)}));
  }
  return steps;
}

class Survey {
 public:
  Survey(Executor& executor, const v1::Subject& subject, const v1::Verification& options,
         const Abilities* baseline)
      : server_(executor.server()),
        prober_(executor),
        subject_(subject),
        options_(options),
        baseline_(baseline) {}

  absl::StatusOr<Abilities> Run(int jobs) {
    found_.space.access = server_.access();
    if (!server_.is_private()) {
      RETURN_IF_ERROR(FitToServer(server_, jobs, found_.space, found_.evidence));
    }
    ASSIGN_OR_RETURN(found_.settings, ReadSessionSettings(server_));
    RETURN_IF_ERROR(CheckSuitable(found_.settings));
    ASSIGN_OR_RETURN(const bool has_tables, ProbeBasics());
    RETURN_IF_ERROR(ProbeStepKinds(has_tables));
    if (has_tables) {
      RETURN_IF_ERROR(ProbeSettings(
          server_, prober_, subject_, options_, baseline_,
          [&](const Answer& answer) { Suspect(answer); }, found_));
    }
    if (found_.space.kinds.contains("measure")) {
      ASSIGN_OR_RETURN(found_.space.kept_bytes,
                       ProbeKeptStorage(prober_, found_.shown.contains("primary-key")));
    }
    RETURN_IF_ERROR(ProbeTableKinds());
    found_.evidence.mutable_skipped()->CopyFrom(options_.skip());
    found_.evidence.mutable_only()->CopyFrom(options_.only());
    Narrow({options_.only().begin(), options_.only().end()}, found_.space);
    return std::move(found_);
  }

 private:
  bool IsSkipped(std::string_view kind) const {
    return absl::c_linear_search(options_.skip(), kind);
  }

  // A role's rights on a running server are not the patch's doing.
  bool IsLost(std::string_view kind, const Answer& refusal) const {
    const std::string& sqlstate = refusal.outcome->sqlstate;
    return baseline_ != nullptr && baseline_->shown.contains(kind) &&
           (server_.is_private() || (sqlstate != "42501" && sqlstate != "3F000"));
  }

  // Many probes fail alike when what they all build on is broken.
  void Suspect(const Answer& answer) {
    for (const Counterexample& example : answer.violations) {
      if (suspected_.insert(example.violation.seen).second) found_.suspects.push_back(example);
    }
  }

  // Whether the server makes temporary tables. An error if it does not and is not to blame.
  absl::StatusOr<bool> ProbeBasics() {
    ASSIGN_OR_RETURN(const std::vector<Answer> answers,
                     prober_.Ask(std::vector<Probe>{{"create-table", "SELECT 1"}}));
    const Answer& answer = answers[0];
    const bool is_error = !answer.ok() && answer.outcome->end == Outcome::End::kAnswered;
    if (is_error &&
        (!server_.is_private() || (answer.refused() && !IsLost("create-table", answer)))) {
      return absl::UnavailableError("creating a temporary table failed: " +
                                    answer.outcome->message);
    }
    Suspect(answer);
    return answer.ok();
  }

  absl::Status ProbeStepKinds(bool has_tables) {
    std::vector<Probe> probes;
    std::map<std::string, size_t> index_of;
    std::map<const StepKind*, size_t> probe_of;
    for (const StepKind& kind : AllStepKinds()) {
      const std::string sql = ProbeOf(kind);
      if (!has_tables || sql.empty() || kind.access > server_.access()) continue;
      if (index_of.emplace(sql, probes.size()).second) probes.push_back({kind.name, sql});
      probe_of[&kind] = index_of[sql];
    }
    ASSIGN_OR_RETURN(const std::vector<Answer> answers, prober_.Ask(probes));
    const Answer unasked = has_tables ? Answer{.outcome = Outcome{}} : Answer{};
    const auto answer_to = [&](const StepKind& kind) -> const Answer& {
      return probe_of.contains(&kind) ? answers[probe_of[&kind]] : unasked;
    };
    // To skip a kind also excuses the same failure in the probes that build on it.
    for (const StepKind& kind : AllStepKinds()) {
      if (!IsSkipped(kind.name) || answer_to(kind).ok()) continue;
      for (const Counterexample& example : answer_to(kind).violations) {
        suspected_.insert(example.violation.seen);
      }
    }
    for (const StepKind& kind : AllStepKinds()) Classify(kind, answer_to(kind));
    return absl::OkStatus();
  }

  void Classify(const StepKind& kind, const Answer& answer) {
    const std::string& name = kind.name;
    if (const std::string why = WhyForbidden(kind, server_.access()); !why.empty()) {
      if (!IsSkipped(name)) (*found_.evidence.mutable_ruled_out())[name] = why;
      return;
    }
    if (answer.ok()) {
      if (name != kGlobalTable) found_.shown.insert(name);
      const auto& values = answer.outcome->values;
      if (!values.empty() && !values[0].empty() && values[0].back() >= 0) {
        found_.space.new_bytes[name] = values[0].back();
      }
    }
    if (!answer.refused(kind.refusal)) Suspect(answer);
    if (IsSkipped(name) || IsFixed(subject_, kind.sets)) return;
    if (!answer.refused(kind.refusal)) {
      found_.space.kinds.insert(name);
    } else if (kind.optional) {
      found_.absent[name] = answer.outcome->message;
    } else if (IsLost(name, answer)) {
      Suspect(answer);
      (*found_.evidence.mutable_lost())[name] = answer.outcome->message;
    } else {
      (*found_.evidence.mutable_ruled_out())[name] =
          absl::StrCat(answer.outcome->sqlstate == "42501" ? "the role's rights: " : "",
                       answer.outcome->message);
    }
  }

  const Dialect* BaselineDialect(bool native) const {
    if (baseline_ == nullptr) return nullptr;
    const auto found = std::ranges::find(baseline_->space.dialects, native, &Dialect::native);
    return found == baseline_->space.dialects.end() ? nullptr : &*found;
  }

  absl::Status ProbeDialect(const std::string& implementation, Dialect& dialect) {
    const Dialect unknown{.native = dialect.native};
    const Dialect* const theirs = BaselineDialect(dialect.native);
    for (const Choice& choice : AllChoices()) {
      const Experiment experiment =
          choice.Expecting({std::string(choice.usual)}, {unknown, "pgr_t1", "pgr_t2"});
      if (!IsPossible(experiment.steps)) continue;
      ASSIGN_OR_RETURN(const Answer answer, prober_.Ask(experiment.steps));
      if (!answer.outcome) break;
      const Reading reading =
          ReadChoice(choice, experiment.question, answer.history, !answer.violations.empty());
      const bool is_lost = theirs != nullptr && theirs->Is(choice.name, choice.usual);
      if ((reading.answer.value == "broken" || is_lost) && !IsSkipped("global-choice"))
        Suspect(answer);
      dialect.answers[std::string(choice.name)] = reading.answer;
      v1::DialectChoice& shown = *found_.evidence.add_global_dialect();
      shown.set_name(choice.name);
      shown.set_value(reading.answer.value);
      shown.set_implementation(implementation);
      shown.set_detail(reading.detail);
      for (const v1::Setting& pin : options_.dialect()) {
        if (pin.name() == choice.name) shown.set_pinned(pin.value());
      }
    }
    return absl::OkStatus();
  }

  // Whether the server has all that the steps need, apart from what they ask.
  bool IsPossible(const std::vector<v1::Step>& steps) const {
    return absl::c_all_of(steps, [&](const v1::Step& step) {
      return step.connection() < found_.space.max_connections &&
             absl::c_none_of(
                 KindsOf(step),
                 [&](std::string_view kind) {
                   return found_.evidence.ruled_out().contains(kind) ||
                          found_.evidence.lost().contains(kind);
                 });
    });
  }

  // Why an implementation is left out of the search; empty if it is not. Null is the server's own.
  absl::StatusOr<std::string> Try(const ShippedExtension* extension) {
    const bool native = extension == nullptr;
    const std::string name = native ? "native" : extension->name;
    ASSIGN_OR_RETURN(const Answer answer,
                     prober_.Ask(GlobalTableProbe(
                         native, server_.extension() == nullptr ? extension : nullptr)));
    if (answer.ok()) found_.shown.insert(kGlobalTable);
    if (!answer.refused()) {
      Suspect(answer);
      std::string& names = *found_.evidence.mutable_global_tables();
      absl::StrAppend(&names, names.empty() ? "" : " and ", name);
      Dialect& dialect = found_.space.dialects.emplace_back(Dialect{.native = native});
      if (answer.ok()) RETURN_IF_ERROR(ProbeDialect(name, dialect));
      return "";
    }
    if (IsLost(kGlobalTable, answer) && BaselineDialect(native) != nullptr &&
        (native || server_.is_private())) {
      Suspect(answer);
      (*found_.evidence.mutable_lost())[kGlobalTable] = answer.outcome->message;
      return "the baseline has them, and the target has lost them";
    }
    if (answer.outcome->sqlstate != "42P01") return answer.outcome->message;
    if (native) {
      return "the server has none, as GLOBAL makes a local table there; to test some, add a patch "
             "that brings them (--patch) or an extension (--extension)";
    }
    return absl::Substitute(
        "$0 is installed but not active in our sessions; have its owner add it to the database's "
        "session_preload_libraries, or give --session-sql \"LOAD '\\$$libdir/plugins/$0'\" if it "
        "is installed there, or as a superuser --session-sql \"LOAD '$0'\"",
        name);
  }

  // Why global tables are left out of the search; empty if they are not.
  absl::StatusOr<std::string> WhyNoGlobalTables() {
    // Our own clusters create the extension if they have it and can.
    const ShippedExtension* extension = server_.extension();
    if (extension == nullptr && server_.is_private()) {
      extension = FindExtension(server_.janitor(), "SELECT name FROM pg_available_extensions")
                      .value_or(nullptr);
    }
    // One that every session has loaded shows by its settings, and hides the server's own tables.
    const bool always_loaded =
        extension != nullptr && absl::c_any_of(found_.settings, [&](const auto& setting) {
          return setting.first.starts_with(extension->name + ".");
        });
    const std::string& wanted = options_.global_tables();
    std::string reason;
    if (extension != nullptr && (wanted == extension->name ||
                                 (wanted.empty() && (server_.is_private() || always_loaded)))) {
      ASSIGN_OR_RETURN(reason, Try(extension));
    } else if (!wanted.empty() && wanted != "native") {
      return "the server does not have " + wanted;
    }
    if (wanted == "native" && always_loaded)
      return extension->name + " is loaded in every session, and hides native ones";
    if (wanted == "native" || (wanted.empty() && !always_loaded)) {
      ASSIGN_OR_RETURN(const std::string of_native, Try(nullptr));
      if (reason.empty()) reason = of_native;
    }
    if (!found_.space.dialects.empty()) return "";
    return extension != nullptr && wanted.empty() && !server_.is_private() && !always_loaded
               ? Try(extension)
               : reason;
  }

  absl::Status ProbeTableKinds() {
    const auto named = [&](std::string_view kind) {
      return absl::c_linear_search(options_.table_kinds(), kind);
    };
    v1::Evidence& evidence = found_.evidence;
    auto& untested = *evidence.mutable_untested_table_kinds();
    const bool all = options_.table_kinds().empty();
    if (!all && !named("local")) untested["local"] = "not requested";
    if (!all && !named("global")) {
      untested["global"] = "not requested";
    } else if (IsSkipped(kGlobalTable)) {
      untested["global"] = "skipped";
    } else {
      ASSIGN_OR_RETURN(const std::string reason, WhyNoGlobalTables());
      if (!reason.empty()) untested["global"] = reason;
      // Whoever installed an extension depends on it, and would read a pass as covering it.
      if (!reason.empty() && (!all || server_.extension() != nullptr ||
                              absl::c_linear_search(options_.only(), kGlobalTable) ||
                              !options_.global_tables().empty() || !options_.dialect().empty())) {
        FallShort(
            absl::UnimplementedError("global temporary tables could not be tested: " + reason),
            evidence);
      }
    }
    found_.space.local_tables = !untested.contains("local");
    for (const char* kind : {"local", "global"}) {
      if (!untested.contains(kind)) evidence.add_table_kinds(kind);
    }
    return absl::OkStatus();
  }

  ScenarioServer& server_;
  Prober prober_;
  const v1::Subject& subject_;
  const v1::Verification& options_;
  const Abilities* const baseline_;
  std::set<std::string> suspected_;
  Abilities found_;
};

}  // namespace

std::string Abilities::Lacking(const v1::Scenario& scenario) const {
  if (const auto table = AnyGlobalTable(scenario);
      table && !evidence.lost().contains(kGlobalTable)) {
    if (space.dialects.empty())
      return "global temporary tables: " + evidence.untested_table_kinds().at("global");
    if (table->native() && absl::c_none_of(space.dialects, std::mem_fn(&Dialect::native)))
      return "native global temporary tables";
  }
  if (std::string why = WhyForbidden(scenario, space.access); !why.empty()) return why;
  if (HasOthersGlobalTables(scenario) &&
      absl::c_none_of(space.dialects, std::mem_fn(&Dialect::native)))
    return "native global temporary tables";
  if (CountTables(scenario) > space.max_tables) {
    return absl::StrCat(CountTables(scenario), " tables");
  }
  for (const v1::Step& step : scenario.steps()) {
    for (const std::string_view kind : KindsOf(step)) {
      const auto ruled_out = evidence.ruled_out().find(kind);
      if (ruled_out != evidence.ruled_out().end())
        return absl::StrCat(kind, ": ", ruled_out->second);
      // A trace does nothing where it is absent.
      const auto missing = absent.find(kind);
      if (missing != absent.end() &&
          std::ranges::count(PartsOf(&Profile::trace), kind, &Profile::Trace::step_kind) == 0) {
        return absl::StrCat(kind, ": ", missing->second);
      }
    }
  }
  return "";
}

absl::StatusOr<Abilities> ProbeAbilities(Executor& executor, const v1::Subject& subject,
                                         const v1::Verification& options, int jobs,
                                         const Abilities* baseline) {
  return Survey(executor, subject, options, baseline).Run(jobs);
}

}  // namespace pgresidue
