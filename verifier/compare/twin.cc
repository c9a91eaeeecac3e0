#include "verifier/compare/twin.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "verifier/corpus/statement.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/statements/catalog.h"

namespace pgresidue {
namespace {

constexpr std::string_view kGlobal = "CREATE GLOBAL TEMP TABLE ";
constexpr std::string_view kLocal = "CREATE TEMP TABLE ";

// `idle` is the session's state before the step.
bool CanFollow(const v1::Step& step, bool idle) {
  if (step.connection() != 0 || step.parts().empty()) return false;
  // Others' procedures may commit, with no chance for us to empty the tables.
  if (const std::string& sql = step.parts(0).sql();
      idle && !step.parts(0).source().empty() &&
      (absl::StartsWithIgnoreCase(sql, "CALL") || absl::StrContainsIgnoreCase(sql, "commit;"))) {
    return false;
  }
  return absl::c_all_of(KindsOf(step), [](std::string_view name) {
    const StepKind* kind = FindKind(name);
    return kind != nullptr && kind->twin;
  });
}

bool MayWrite(const v1::Step& step) {
  return absl::c_any_of(step.parts(), [](const v1::Part& part) {
    return !part.source().empty() || absl::c_any_of(part.effects(), [](const v1::Effect& effect) {
      return effect.has_add() || effect.has_forget();
    });
  });
}

// Makes the tables that the step creates plainer.
void MakePlainer(v1::Step& step, bool had_global_tables, bool permanent) {
  for (v1::Part& part : *step.mutable_parts()) {
    v1::Table* table = nullptr;
    for (v1::Effect& effect : *part.mutable_effects()) {
      if (effect.has_create_table()) table = effect.mutable_create_table();
    }
    if (table == nullptr && (part.source().empty() || !part.sql().starts_with("CREATE "))) continue;
    std::string& sql = *part.mutable_sql();
    if (had_global_tables) {
      absl::StrReplaceAll({{kGlobal, kLocal}}, &sql);
      if (table != nullptr) table->clear_scope();
    } else if (table != nullptr || sql.ends_with(absl::StrCat(kEmptiedMark, "'"))) {
      absl::StrReplaceAll({{" ON COMMIT DELETE ROWS", ""}}, &sql);
      if (table == nullptr || !permanent) continue;
      absl::StrReplaceAll({{kLocal, "CREATE TABLE "}}, &sql);
      table->set_scope(v1::Table::SCOPE_PERMANENT);
    }
  }
}

// Like a commit, it fires no trigger. Empty if there is nothing to do.
std::string Emptying(const World& world, bool has_marked_tables) {
  if (has_marked_tables) {
    return absl::Substitute(
        "DO $$d$$BEGIN SET LOCAL session_replication_role = replica; EXECUTE coalesce((SELECT "
        "'TRUNCATE ' || "
        "string_agg('ONLY ' || objoid::regclass, ', ') FROM pg_description JOIN pg_class c ON "
        "c.oid = objoid "
        "WHERE objoid > 16383 AND description = '$0' AND relkind = 'r'), ''); END$$d$$",
        kEmptiedMark);
  }
  std::vector<std::string> names;
  for (const auto& [name, relation] : world.relations()) {
    if (DeletesRows(*relation.table)) names.push_back(name);
  }
  return names.empty() ? "" : "TRUNCATE ONLY " + absl::StrJoin(names, ", ONLY ");
}

// Whether such a sequence outlives a rollback of the table's first use is the implementation's
// choice.
bool DefinesGlobalSequence(const v1::Step& step) {
  return std::ranges::any_of(step.parts(), [](const v1::Part& part) {
    return part.sql().starts_with("CREATE GLOBAL ") &&
           (absl::StrContainsIgnoreCase(part.sql(), "serial") ||
            absl::StrContainsIgnoreCase(part.sql(), "identity"));
  });
}

}  // namespace

std::optional<Twin> TwinOf(const v1::Scenario& scenario, int steps, bool may_be_permanent) {
  if (std::ranges::any_of(scenario.steps(), DefinesGlobalSequence)) return std::nullopt;
  const bool is_others = NeedsOwnDatabase(scenario);
  const bool permanent = may_be_permanent && !is_others;
  Twin twin;
  twin.had_global_tables = absl::c_any_of(scenario.steps(), [](const v1::Step& step) {
    return !step.parts().empty() && step.parts(0).sql().starts_with(kGlobal);
  });
  twin.title = twin.had_global_tables ? "local tables"
                                      : absl::StrCat(permanent ? "ordinary" : "PRESERVE ROWS",
                                                     " tables that are emptied after each commit");
  Model model;
  const auto is_idle = [&] { return model.session(0).state == Session::State::kIdle; };
  bool written = false;
  bool shows_rows = false;
  for (int i = 0; i < steps && CanFollow(scenario.steps(i), is_idle()); ++i) {
    const v1::Step& step = scenario.steps(i);
    model.Apply(step);
    MakePlainer(*twin.scenario.add_steps() = step, twin.had_global_tables, permanent);
    twin.is_original.push_back(true);
    written |= MayWrite(step);
    shows_rows |= !step.may_fail().empty() || step.parts(0).kind() == "read-back" ||
                  absl::StrContains(step.parts(0).sql(), "RETURNING *");
    if (twin.had_global_tables || !is_idle() || !std::exchange(written, false)) continue;
    if (const std::string sql = Emptying(model.session(0).now.world, is_others); !sql.empty()) {
      *twin.scenario.add_steps() = MakeStep({MakePart("truncate", sql)});
      twin.is_original.push_back(false);
    }
  }
  return shows_rows ? std::optional(std::move(twin)) : std::nullopt;
}

}  // namespace pgresidue
