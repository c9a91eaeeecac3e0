#include "verifier/generate/step_kind.h"

#include "verifier/model/world.h"

namespace pgresidue {

// Each is defined by one file of this folder.
// clang-format off
#define STEP_FILES(X)              \
  X(TableSteps, kDefinition)       \
  X(WriteSteps, kOther)            \
  X(IndirectWriteSteps, kOther)    \
  X(CommitTimeSteps, kOther)       \
  X(TransactionSteps, kControl)    \
  X(ArrangementSteps, kControl)    \
  X(FailureSteps, kOther)          \
  X(ProcedureSteps, kOther)        \
  X(ProtocolSteps, kOther)         \
  X(IndexSteps, kDefinition)       \
  X(ForeignKeySteps, kDefinition)  \
  X(HierarchySteps, kDefinition)   \
  X(MaintenanceSteps, kDefinition) \
  X(ShapeSteps, kDefinition)       \
  X(NamespaceSteps, kOther)        \
  X(PlaceSteps, kOther)            \
  X(SessionSteps, kOther)          \
  X(TrespassSteps, kOther)         \
  X(DisturbanceSteps, kControl)    \
  X(LeftoverSteps, kOther)         \
  X(InterferenceSteps, kOther)     \
  X(GlobalTableSteps, kOther)      \
  X(ChoiceSteps, kOther)           \
  X(RaceSteps, kControl)           \
  X(FamilySteps, kOther)           \
  X(LookSteps, kOther)
// clang-format on

#define DECLARE(function, unused) std::vector<StepKind> function();
STEP_FILES(DECLARE)

const std::vector<StepKind>& AllStepKinds() {
  static const auto* const kinds = [] {
    auto* all = new std::vector<StepKind>;
#define APPEND(function, its_role)        \
  for (StepKind kind : function()) {      \
    kind.role = StepKind::Role::its_role; \
    all->push_back(kind);                 \
  }
    STEP_FILES(APPEND)
    return all;
  }();
  return *kinds;
}

v1::Table Dialect::Global(v1::Table table) const {
  table.set_scope(v1::Table::SCOPE_GLOBAL);
  if (table.on_commit() == v1::Table::ON_COMMIT_DROP) table.clear_on_commit();
  table.set_native(native);
  table.set_read_only_refused(answers.contains("write-in-read-only") &&
                              !Allows("write-in-read-only"));
  table.set_truncate_not_undone(answers.contains("truncate-rollback") &&
                                !Is("truncate-rollback", "restores"));
  return table;
}

std::vector<std::string_view> KindsOf(const v1::Step& step) {
  std::vector<std::string_view> kinds;
  const auto add_if = [&](bool has, std::string_view kind) {
    if (has) kinds.push_back(kind);
  };
  const bool several = step.parts_size() > 1;
  add_if(step.form() == v1::Step::FORM_QUERY && several, "multi-statement");
  add_if(step.form() == v1::Step::FORM_EXTENDED, several ? "pipeline" : "extended-protocol");
  add_if(step.form() == v1::Step::FORM_DISCONNECT, step.restart() ? "crash-restart" : "reconnect");
  for (const v1::Place& place : step.places()) kinds.push_back(place.kind());
  add_if(step.concurrent(), "race");
  for (const v1::Part& part : step.parts()) {
    kinds.push_back(part.kind());
    add_if(step.form() == v1::Step::FORM_BLOCK && !part.has_loop(), "do-block");
    for (const v1::Effect& effect : part.effects()) {
      if (effect.has_link()) add_if(effect.link().foreign_key(), "foreign-key");
      if (!effect.has_create_table()) continue;
      const v1::Table& table = effect.create_table();
      add_if(IsGlobal(table), "global-table");
      add_if(table.scope() == v1::Table::SCOPE_PERMANENT, "permanent-table");
      add_if(IsTemporary(table) && table.on_commit() == v1::Table::ON_COMMIT_PRESERVE_ROWS,
             "preserve-rows");
      add_if(table.on_commit() == v1::Table::ON_COMMIT_DROP, "on-commit-drop");
      add_if(table.key(), "primary-key");
      add_if(table.toast(), "toast");
      add_if(table.partitioned(), "partition");
      add_if(!table.parent().empty() && !table.has_bounds(), "inheritance");
      add_if(!table.references().empty(), "foreign-key");
      add_if(table.deferred_checks(), "deferred-foreign-key");
      for (const v1::Shape& shape : table.shapes()) kinds.push_back(shape.kind());
    }
  }
  return kinds;
}

}  // namespace pgresidue
