// A change of definitions, placed among the writes and the commit that would show it handled
// wrongly. Steps drawn one at a time seldom line up so far.

#include "verifier/generate/builder.h"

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

}  // namespace

Makers ArrangementMakers() {
  return {{"used-change", UseChange},
          {"undone-change", UndoChange},
          {"change-after-write", ChangeAfterWrite},
          {"nested-change", NestChange}};
}

}  // namespace pgresidue
