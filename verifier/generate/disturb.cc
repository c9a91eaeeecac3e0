#include "verifier/generate/disturb.h"

#include "verifier/generate/instantiate.h"
#include "verifier/generate/slots.h"

namespace pgresidue {
namespace {

constexpr std::string_view kSavepoint = "disturbed";

bool IsCommit(const v1::Step& step) { return step.parts(0).kind() == "commit"; }

// Steps that control transactions or expect an error have nothing to gain, and a step is tried
// again after a rollback, so that must undo it.
bool CanBeDisturbed(const v1::Step& step) {
  if (step.parts().empty() || step.form() == v1::Step::FORM_CHECK) return false;
  if (IsCommit(step)) return step.parts_size() == 1;
  return std::ranges::all_of(step.parts(), [](const v1::Part& part) {
    const StepKind& kind = *FindKind(part.kind());
    return !kind.undisturbed && !part.sql().starts_with("PREPARE ") &&
           (!part.effects().empty() || !part.source().empty()) &&
           kind.role != StepKind::Role::kControl && part.kind() != "setting";
  });
}

v1::Step Opened(v1::Step step, const std::string& disturbance) {
  step.set_disturbance(disturbance);
  step.set_guarded(false);
  if (step.may_fail().empty()) step.add_may_fail("57014");
  return step;
}

// One that the step names or, for a COMMIT, that its transaction has written.
std::optional<v1::Table> TableOf(const Builder& builder, const v1::Step& step) {
  std::set<std::string> names =
      IsCommit(step) ? builder.session().now.written : std::set<std::string>();
  for (const v1::Effect& effect : step.parts(0).effects()) {
    names.insert({effect.add().table(), effect.remove().table(), effect.read().table(),
                  effect.need().name(), effect.forget()});
  }
  return builder.Pick(
      [&](const v1::Table& each) { return HoldsRows(each) && names.contains(each.name()); });
}

// Whether the conditions on the template's first line hold. They may also ask what the step does.
bool Applies(Builder& builder, const StepKind& kind, const v1::Step& step, const v1::Table* table,
             bool commits) {
  Slots slots(builder);
  if (table != nullptr) slots.Bind("t", *table);
  if (commits) slots.Bind("commits", "");
  if (!IsCommit(step)) slots.Bind("statement", "");
  if (std::ranges::any_of(step.parts(0).effects(), &v1::Effect::has_add)) slots.Bind("adds", "");
  return kind.lines[0].verb != "applies" || slots.Hold(kind.lines[0].text);
}

// Reads and writes of tables whose indexes may be broken.
void WorkWhileDamaged(Builder& builder) {
  const bool in_block =
      dice::Percent(70) && builder.Append(plain::Control(v1::Control::COMMAND_BEGIN));
  for (int steps = dice::Between(1, 4); steps > 0; --steps) {
    const std::string_view name = dice::OneOf({"evicted-buffers", "index-scan", "index-scan",
                                               "index-scan", "select", "insert", "bulk-insert"});
    if (builder.space().kinds.contains(name)) AppendKind(builder, *FindKind(name));
  }
  if (!in_block) return;
  if (!dice::Percent(80) || !builder.Append(plain::Control(v1::Control::COMMAND_COMMIT)))
    builder.Append(plain::Control(v1::Control::COMMAND_ROLLBACK));
}

// It uses none of the local tables, so a server that skips tables must remember them by itself.
v1::Part Repair(Builder& builder, const std::string& kind) {
  std::string sql =
      absl::Substitute("CREATE TEMP TABLE $0 (); DROP TABLE $0", builder.NewName("n"));
  for (const auto& [name, relation] : builder.world().relations()) {
    if (relation.table->native()) absl::StrAppend(&sql, "; SELECT pg_relation_size('", name, "')");
  }
  v1::Effect repair;
  repair.set_repair(true);
  return MakePart(kind, sql, {repair});
}

}  // namespace

DisturbedStep::DisturbedStep(Builder& builder, const StepKind& kind, v1::Step step, bool commits)
    : builder_(builder), kind_(kind), step_(std::move(step)), commits_(commits) {
  if (commits) return;
  if (builder.Idle()) builder.Append(plain::Control(v1::Control::COMMAND_BEGIN));
  in_savepoint_ = dice::Percent(75) && builder.space().kinds.contains("rollback-to") &&
                  builder.Append(plain::Control(v1::Control::COMMAND_SAVEPOINT, kSavepoint));
}

bool DisturbedStep::Append(const std::vector<std::string>& errors) {
  v1::Step step = step_;
  step.mutable_may_fail()->Add(errors.begin(), errors.end());
  step = Opened(std::move(step), kind_.name);
  step.set_may_end_session(kind_.may_end_session);
  return appended_ = builder_.Append(std::move(step));
}

void DisturbedStep::Unwind() {
  if (commits_ || std::exchange(unwound_, true)) return;
  builder_.Append(in_savepoint_ ? plain::Control(v1::Control::COMMAND_ROLLBACK_TO, kSavepoint)
                                : plain::Control(v1::Control::COMMAND_ROLLBACK));
}

void DisturbedStep::Recover() {
  Unwind();
  if (!builder_.session().damaged) return;
  if (dice::Percent(75)) WorkWhileDamaged(builder_);
  builder_.Append(Repair(builder_, kind_.name));
  builder_.AppendWriteInBlock();
}

void DisturbNow(Builder& builder, const StepKind& kind, const std::string& name) {
  if (!builder.world().Exists(name)) return;
  const v1::Table table = *builder.world().Find(name);
  if (Applies(builder, kind, On(builder.connection(), plain::Select(name)), &table, false))
    Instantiate(builder, kind, {.table = &table});
}

bool Disturb(Builder& builder, const v1::Step& step) {
  if (!CanBeDisturbed(step)) return false;
  // A commit is where a patch of ours acts, and it comes seldom.
  std::vector<const StepKind*> drawn;
  for (const StepKind* each : builder.kinds()) {
    if (each->form != StepKind::Form::kDisturbance) continue;
    if (dice::Percent(builder.Wants(each->name)
                          ? 30
                          : each->weight *
                                std::max(IsCommit(step) ? 4 : 1, builder.Intensity(*each))))
      drawn.push_back(each);
  }
  const std::optional<v1::Step> valid = drawn.empty() ? std::nullopt : builder.AsValid(step);
  if (!valid) return false;
  const std::optional<v1::Table> table = TableOf(builder, step);
  const v1::Table* const given = table ? &*table : nullptr;
  const bool commits = builder.Idle() ? dice::Percent(60) : IsCommit(step);
  std::erase_if(drawn, [&](const StepKind* each) {
    // One that is rationed is kept for steps that use a table.
    return (each->most > 0 && !table) || !Applies(builder, *each, step, given, commits);
  });
  if (drawn.empty()) return false;
  const StepKind* const kind = dice::Among(drawn);
  if (!kind->Fails()) {
    Instantiate(builder, *kind, {.table = given});
    return false;
  }
  // The step runs again afterwards, so its first try must be undone.
  const auto& kinds = builder.space().kinds;
  if (!commits && !(kinds.contains("begin") && kinds.contains("rollback"))) return false;
  const v1::Step opened = Opened(*valid, kind->name);
  Model trial = builder.model();
  if (builder.Idle() && !commits &&
      !trial.Apply(On(builder.connection(), plain::Control(v1::Control::COMMAND_BEGIN)))) {
    return false;
  }
  // An extension's first use of a global table has kinds of its own.
  const std::optional<Expectation> expectation = trial.Apply(opened);
  if (!expectation || (!expectation->first_uses.empty() && !builder.dialect()->native))
    return false;

  const bool was_idle = builder.Idle();
  const std::string focus = builder.focus();
  if (table) builder.Focus(table->name());
  DisturbedStep disturbed(builder, *kind, *valid, commits);
  Instantiate(builder, *kind, {.table = given, .disturbed = &disturbed});
  disturbed.Unwind();
  builder.Focus(focus);
  // The caller's step was to be a transaction by itself.
  if (was_idle && !commits && !builder.Idle()) {
    builder.Append(step);
    builder.Append(plain::Control(v1::Control::COMMAND_COMMIT));
    return true;
  }
  return disturbed.may_have_lasted();
}

}  // namespace pgresidue
