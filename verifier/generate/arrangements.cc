// A change of definitions, placed among the writes and the commit that would show it handled
// wrongly. Steps drawn one at a time seldom line up so far.

#include "verifier/generate/arrangements.h"

#include <ranges>

#include "verifier/generate/disturb.h"
#include "verifier/generate/instantiate.h"
#include "verifier/generate/reads.h"

namespace pgresidue {
namespace {

bool Control(Builder& builder, v1::Control::Command command, std::string_view savepoint = "") {
  return builder.Append(plain::Control(command, savepoint));
}

void EnterBlock(Builder& builder) {
  if (builder.Idle()) Control(builder, v1::Control::COMMAND_BEGIN);
}

// Evenly, not by weight, so that rare kinds meet each arrangement too.
void AppendDefinition(Builder& builder) {
  std::vector<const StepKind*> kinds;
  for (const StepKind* kind : builder.kinds()) {
    if (kind->role == StepKind::Role::kDefinition && kind->weight > 0) kinds.push_back(kind);
  }
  if (!kinds.empty()) AppendKind(builder, *dice::Among(kinds));
}

void AppendAnyButControl(Builder& builder) {
  AppendAny(builder, [](const StepKind& kind) { return kind.role != StepKind::Role::kControl; });
}

// The tables that the steps from `first` on created, altered, linked or dropped.
std::set<std::string> TablesChanged(const v1::Scenario& scenario, int first) {
  std::set<std::string> names;
  for (int step = first; step < scenario.steps_size(); ++step) {
    for (const v1::Part& part : scenario.steps(step).parts()) {
      for (const v1::Effect& effect : part.effects()) {
        const v1::Table& created = effect.create_table();
        names.insert({created.name(), created.parent(), effect.need().name(), effect.drop(),
                      effect.link().table(), effect.link().other(), effect.forget()});
        names.insert(created.references().begin(), created.references().end());
      }
    }
  }
  return names;
}

// Tries `append` until it adds a step. Creating and dropping are favoured, since they change the
// server's list of tables.
std::set<std::string> Change(Builder& builder, void (*append)(Builder&), int listing_percent) {
  const int before = builder.scenario().steps_size();
  if (dice::Percent(listing_percent)) {
    AppendByName(builder, dice::OneOf({"drop-table", "drop-table", "create-table"}));
  }
  for (int draws = 0; draws < 8 && builder.scenario().steps_size() == before; ++draws) {
    append(builder);
  }
  return TablesChanged(builder.scenario(), before);
}

// Commits writes to a few of these tables, but often not to all: the others are their relatives.
void WriteSomeOf(Builder& builder, const std::set<std::string>& names) {
  std::vector<std::string> writable;
  for (const std::string& name : names) {
    const v1::Table* table = builder.world().Find(name);
    if (table != nullptr && HoldsRows(*table)) writable.push_back(name);
  }
  if (writable.empty()) return;
  for (int writes = dice::Between(1, std::min<int>(3, writable.size())); writes > 0; --writes) {
    builder.Focus(dice::Among(writable));
    builder.AppendWriteInBlock();
  }
  builder.Focus("");
  Control(builder, v1::Control::COMMAND_COMMIT);
}

void UseChange(Builder& builder) { WriteSomeOf(builder, Change(builder, AppendDefinition, 0)); }

void UndoChange(Builder& builder) {
  EnterBlock(builder);
  if (dice::Percent(30)) builder.AppendWriteInBlock();
  const std::set<std::string> changed = Change(builder, AppendDefinition, 40);
  Control(builder, v1::Control::COMMAND_ROLLBACK);
  WriteSomeOf(builder, changed);
}

// The change may be to a written table, whose relation cache entry the server then rebuilds, or
// to another.
void ChangeAfterWrite(Builder& builder) {
  for (int writes = dice::Between(1, 3); writes > 0; --writes) builder.AppendWriteInBlock();
  if (builder.Idle()) return;
  const size_t tables = builder.world().relations().size();
  Change(builder, AppendDefinition, 15);
  // Two changes could create more tables than the scenario has left room for.
  if (builder.world().relations().size() <= tables + 1 && dice::Percent(50)) {
    Change(builder, AppendAnyButControl, 0);
  }
  Control(builder, v1::Control::COMMAND_COMMIT);
}

// In a subtransaction, and most often to a table that its transaction has just written or created.
void NestChange(Builder& builder) {
  EnterBlock(builder);
  if (dice::Percent(40)) AppendByName(builder, "create-table");
  const std::optional<v1::Table> table = builder.PickTarget();
  if (!table) return;
  builder.Focus(table->name());
  if (dice::Percent(75)) builder.AppendWriteInBlock();
  if (Control(builder, v1::Control::COMMAND_SAVEPOINT, "nested")) {
    Change(builder, AppendAnyButControl, 40);
    Control(builder,
            dice::Percent(75) ? v1::Control::COMMAND_ROLLBACK_TO : v1::Control::COMMAND_RELEASE,
            "nested");
    if (dice::Percent(25)) builder.AppendWriteInBlock();
  }
  builder.Focus("");
  if (dice::Percent(85)) Control(builder, v1::Control::COMMAND_COMMIT);
}

// Some of the latest reads and writes again, most often in a later transaction. A server that
// remembers anything from the first time must notice what has changed since.
void Repeat(Builder& builder) {
  std::vector<v1::Step> latest;
  const size_t most = dice::OneOf({1, 1, 2, 4});
  for (const v1::Step& step :
       builder.scenario().steps() | std::views::reverse | std::views::take(12)) {
    if (step.parts_size() != 1 || step.connection() != builder.connection() || step.group() != 0 ||
        step.form() != v1::Step::FORM_QUERY || !step.places().empty() ||
        !step.disturbance().empty() || step.concurrent())
      continue;
    if (latest.size() < most && FindKind(step.parts(0).kind())->repeatable &&
        !step.parts(0).sql().starts_with("PREPARE "))
      latest.push_back(step);
  }
  for (int rounds = latest.empty() ? 0 : dice::Between(1, 2); rounds > 0; --rounds) {
    if (dice::Percent(70)) Control(builder, v1::Control::COMMAND_COMMIT);
    if (dice::Percent(latest.size() > 1 ? 70 : 20)) EnterBlock(builder);
    for (const v1::Step& step : latest | std::views::reverse) {
      if (latest.size() == 1 || dice::Percent(65)) builder.Append(step);
    }
  }
}

// Of the table in focus and its parents: values, cached plans, catalogs and sequences.
void Observe(Builder& builder, const std::string& name, int percent) {
  const auto read = [&](std::string_view kind, const std::string& table, int chance) {
    if (!builder.On(kind) || !builder.world().Exists(table) || !dice::Percent(chance)) return;
    const v1::Table given = *builder.world().Find(table);
    Instantiate(builder, *FindKind(kind), {.table = &given});
  };
  read("read-back", name, percent);
  read("read-catalogs", name, percent / 2);
  read("read-sequences", name, percent / 3);
  const std::string parent =
      builder.world().Exists(name) ? builder.world().Find(name)->parent() : "";
  read("prepared-query", name, percent / 2);
  read("prepared-query", parent, percent);
}

// Evenly among all that change a definition or rows.
void AppendAnyChange(Builder& builder) {
  std::vector<const StepKind*> kinds;
  for (const StepKind* kind : builder.kinds()) {
    const bool changes = kind->role == StepKind::Role::kDefinition ||
                         kind->form == StepKind::Form::kWrite || kind->opaque;
    if (changes && kind->weight > 0)
      kinds.insert(kinds.end(), kind->role == StepKind::Role::kDefinition ? 3 : 1, kind);
  }
  if (!kinds.empty()) AppendKind(builder, *dice::Among(kinds));
}

// Half of the time, one that makes nothing fail and so can follow every change. What a server
// remembers of a page or a table is then lost at each point where it might rely on it.
const StepKind* DrawConstantDisturbance(Builder& builder) {
  std::vector<const StepKind*> kinds;
  for (const StepKind* kind : builder.kinds()) {
    if (kind->form == StepKind::Form::kDisturbance && !kind->Fails() && kind->most > 0 &&
        builder.Uses(*kind) + 3 <= kind->most)
      kinds.push_back(kind);
  }
  return kinds.empty() || dice::Percent(50) ? nullptr : dice::Among(kinds);
}

// Changes of one table, each in a transaction that writes no row, and each observed before the next
// write. The commit of a write would set right whatever the server has left undone.
void ChangeWithoutWrites(Builder& builder) {
  const std::optional<v1::Table> table = builder.PickTarget();
  if (!table) return;
  const std::string& name = table->name();
  builder.Focus(name, 100);
  if (dice::Percent(50)) AppendByName(builder, "create-index");
  if (dice::Percent(50)) builder.AppendWriteInBlock();
  Control(builder, v1::Control::COMMAND_COMMIT);
  for (int changes = dice::Between(3, 9); changes > 0; --changes) {
    if (dice::Percent(30)) EnterBlock(builder);
    Change(builder, AppendDefinition, 0);
    if (dice::Percent(70)) builder.Append(plain::Select(name));
    Control(builder, v1::Control::COMMAND_COMMIT);
    AppendByName(builder, "read-catalogs");
    if (dice::Percent(30)) AppendByName(builder, "prepared-query");
  }
  for (const char* kind : {"index-upkeep", "index-scan"}) {
    if (dice::Percent(50)) AppendByName(builder, kind);
  }
  builder.Focus("");
  WriteSomeOf(builder, {name});
}

void SurroundChange(Builder& builder) {
  if (builder.On("read-catalogs") && dice::Percent(20)) {
    ChangeWithoutWrites(builder);
    return;
  }
  if (const int before = builder.scenario().steps_size(); dice::Percent(20)) {
    EnterBlock(builder);
    AppendByName(builder, "create-table");
    for (const std::string& created : TablesChanged(builder.scenario(), before))
      builder.Focus(created, 95);
  }
  const bool plain = dice::Percent(60);
  std::optional<v1::Table> table = builder.Pick([&](const v1::Table& each) {
    return HoldsRows(each) && (plain || !DeletesRows(each) || each.opaque());
  });
  if (!table || (builder.dialect() != nullptr && dice::Percent(60))) table = builder.PickTarget();
  Surround(builder, table);
}

}  // namespace

void WriteEachEmptied(Builder& builder, int percent) {
  constexpr size_t kMostTables = 6;
  std::vector<v1::Table> tables;
  for (const auto& [name, relation] : builder.world().relations()) {
    if (HoldsRows(*relation.table) && DeletesRows(*relation.table) && tables.size() < kMostTables &&
        dice::Percent(percent))
      tables.push_back(*relation.table);
  }
  EnterBlock(builder);
  for (const v1::Table& table : tables)
    builder.Append(plain::Insert(table.name(), builder.NewTags(table)));
}

void UseAfter(Builder& builder, const std::function<void()>& change) {
  const int before = builder.scenario().steps_size();
  change();
  const std::set<std::string> changed = TablesChanged(builder.scenario(), before);
  for (int rounds = 0; rounds < 2; ++rounds) {
    WriteSomeOf(builder, changed);
    if (builder.just_committed()) AppendCheck(builder, /*everything=*/false);
  }
}

void Surround(Builder& builder, const std::optional<v1::Table>& table,
              const std::function<void()>& change) {
  const std::string name = table ? table->name() : "";
  const StepKind* const constant = DrawConstantDisturbance(builder);
  const auto disturb = [&] {
    if (constant != nullptr) DisturbNow(builder, *constant, name);
  };
  const auto write = [&] {
    builder.Focus(name, 95);
    if (table && table->opaque()) {
      EnterBlock(builder);
      AppendByName(builder,
                   dice::OneOf({"insert-values", "insert-values", "update-values", "copy-rows"}));
    } else {
      builder.AppendWriteInBlock();
    }
    disturb();
  };
  builder.Focus(name, 95);
  if (dice::Percent(20)) AppendByName(builder, "create-index");
  if (dice::Percent(90)) EnterBlock(builder);
  const int least_writes = constant != nullptr ? 3 : 0;
  for (int writes = builder.Idle() ? 0 : std::max(least_writes, dice::OneOf({0, 1, 1, 2, 3}));
       writes > 0; --writes)
    write();
  if (dice::Percent(25))
    AppendByName(builder, dice::OneOf({"analyze", "analyze", "index-scan", "evicted-buffers"}));
  Observe(builder, name, 50);

  int depth = 0;
  for (const int most = dice::OneOf({0, 0, 0, 1, 1, 2}); depth < most; ++depth) {
    if (!Control(builder, v1::Control::COMMAND_SAVEPOINT, absl::StrCat("level", depth))) break;
  }
  const int before = builder.scenario().steps_size();
  if (change) change();
  std::set<std::string> changed = builder.scenario().steps_size() > before
                                      ? TablesChanged(builder.scenario(), before)
                                      : Change(builder, AppendAnyChange, 12);
  disturb();
  if (dice::Percent(35)) changed.merge(Change(builder, AppendAnyChange, 0));
  if (dice::Percent(30)) write();
  Observe(builder, name, depth == 0 ? 90 : 40);
  while (depth-- > 0) {
    Control(builder,
            dice::Percent(depth == 0 ? 75 : 40) ? v1::Control::COMMAND_ROLLBACK_TO
                                                : v1::Control::COMMAND_RELEASE,
            absl::StrCat("level", depth));
    if (depth == 0) Observe(builder, name, 90);
  }
  // The transaction may have had savepoints already.
  if (const auto& open = builder.session().savepoints;
      change && !open.empty() && dice::Percent(70)) {
    Control(builder, v1::Control::COMMAND_ROLLBACK_TO, std::string(dice::Among(open).name));
    Observe(builder, name, 90);
  }
  if (dice::Percent(25)) write();
  if (dice::Percent(20) || !Control(builder, v1::Control::COMMAND_COMMIT))
    Control(builder, v1::Control::COMMAND_ROLLBACK);
  AppendCheck(builder, /*everything=*/false);
  Observe(builder, name, 60);
  if (dice::Percent(40)) AppendByName(builder, "repeated-steps");
  builder.Focus("");
  if (dice::Percent(50)) WriteSomeOf(builder, changed);
}

Makers ArrangementMakers() {
  return {{"used-change", UseChange},
          {"undone-change", UndoChange},
          {"change-after-write", ChangeAfterWrite},
          {"repeated-steps", Repeat},
          {"surrounded-change", SurroundChange},
          {"nested-change", NestChange}};
}

}  // namespace pgresidue
