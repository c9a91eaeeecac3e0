// Writes and failures that a trigger on another table brings about.

#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

// A row trigger on some other table that fires only for the insert that InsertFiring() gives, so
// that it changes the effects of no other step.
struct TriggerPlan {
  std::string_view kind;
  // "BEFORE", "AFTER", or "DEFERRED" for a constraint trigger that runs at commit.
  std::string_view timing;
  // PL/pgSQL statements.
  std::string body;
  // The table that the body writes to, if any.
  std::string target;
};

struct Firing {
  v1::Part insert;
  // NEW.id + 1, an unused tag for the body to write.
  int spare_tag = 0;
};

// What the firing row has in its note column.
std::string Password(const std::string& trigger) { return trigger.substr(kNamePrefix.size()); }

std::optional<Builder::Helper> FindOrCreate(Builder& builder, const TriggerPlan& plan) {
  for (const Builder::Helper& helper : builder.Helpers(plan.kind)) {
    if (helper.detail == plan.target) return helper;
  }
  // With a permanent source, the body is the transaction's only use of a temporary table.
  const auto source = builder.Pick([&](const v1::Table& each) {
    return HoldsRows(each) && !IsGlobal(each) && !each.opaque() && !each.has_bounds() &&
           each.name() != plan.target;
  });
  if (!source) return std::nullopt;
  const std::string function = builder.NewName("f");
  const std::string trigger = builder.NewName("g");
  v1::Part create_function =
      MakePart(plan.kind,
               absl::Substitute("CREATE FUNCTION pg_temp.$0() RETURNS trigger LANGUAGE plpgsql "
                                "AS $$f$$BEGIN $1; RETURN NEW; END$$f$$",
                                function, plan.body),
               {effect::Need(v1::Need::CONDITION_WRITABLE), effect::Define(function)});
  if (!plan.target.empty()) {
    *create_function.mutable_effects(1) = effect::Define(function, {plan.target});
  }
  const bool deferred = plan.timing == "DEFERRED";
  const v1::Part create_trigger =
      MakePart(plan.kind,
               absl::Substitute("CREATE $0TRIGGER $1 $2 INSERT ON $3$4 FOR EACH ROW "
                                "WHEN (NEW.note = '$5') EXECUTE PROCEDURE pg_temp.$6()",
                                deferred ? "CONSTRAINT " : "", trigger,
                                deferred ? "AFTER" : plan.timing, source->name(),
                                deferred ? " INITIALLY DEFERRED" : "", Password(trigger), function),
               {effect::Need(v1::Need::CONDITION_ALTERABLE, source->name()),
                effect::Define(trigger, {source->name(), function})});
  if (!builder.Append(create_function) || !builder.Append(create_trigger)) return std::nullopt;
  Builder::Helper helper{.name = trigger, .table = source->name(), .detail = plan.target};
  builder.Remember(plan.kind, helper);
  return helper;
}

// Appends the trigger unless the session has one, and returns the insert that fires it. The caller
// adds the body's effects.
std::optional<Firing> InsertFiring(Builder& builder, const TriggerPlan& plan) {
  const std::optional<Builder::Helper> trigger = FindOrCreate(builder, plan);
  if (!trigger) return std::nullopt;
  const int tag = builder.NewTags(v1::Table(), 2);
  return Firing{
      .insert = MakePart(plan.kind,
                         absl::Substitute("INSERT INTO $0 VALUES ($1, '$2')", trigger->table, tag,
                                          Password(trigger->name)),
                         {effect::Exists(trigger->name), effect::Add(trigger->table, tag)}),
      .spare_tag = tag + 1};
}

void FailInTrigger(Builder& builder, std::string_view kind, std::string body,
                   std::string_view sqlstate) {
  std::optional<Firing> firing =
      InsertFiring(builder, {.kind = kind, .timing = "DEFERRED", .body = std::move(body)});
  if (!firing) return;
  *firing->insert.add_effects() = effect::FailAtCommit(sqlstate);
  builder.Append(firing->insert);
}

void FailCommit(Builder& builder) {
  FailInTrigger(builder, "failing-commit", "RAISE 'no'", "P0001");
}

void CancelCommit(Builder& builder) {
  FailInTrigger(builder, "cancelled-commit",
                "PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60)", "57014");
}

}  // namespace

std::optional<v1::Part> WriteByTrigger(Builder& builder, const v1::Table& table,
                                       std::string_view kind) {
  if (table.has_bounds() || table.opaque()) return std::nullopt;
  const bool deferred = kind == "deferred-trigger";
  std::optional<Firing> firing = InsertFiring(
      builder, {.kind = kind,
                .timing = deferred                   ? "DEFERRED"
                          : kind == "before-trigger" ? "BEFORE"
                                                     : "AFTER",
                .body = absl::Substitute("INSERT INTO $0 VALUES (NEW.id + 1)", table.name()),
                .target = table.name()});
  if (!firing) return std::nullopt;
  *firing->insert.add_effects() = deferred ? effect::AddAtCommit(table.name(), firing->spare_tag)
                                           : effect::Add(table.name(), firing->spare_tag);
  return firing->insert;
}

Makers TriggerMakers() {
  return {{"failing-commit", FailCommit}, {"cancelled-commit", CancelCommit}};
}

}  // namespace pgresidue
