#include "verifier/generate/statements/triggers.h"

namespace pgresidue {
namespace {

// What the firing row has in its note column.
std::string Password(const std::string& trigger) { return trigger.substr(kNamePrefix.size()); }

std::optional<Builder::Helper> FindOrCreate(Builder& builder, const TriggerPlan& plan) {
  for (const Builder::Helper& helper : builder.Helpers(plan.kind)) {
    if (helper.detail == plan.target) return helper;
  }
  // With a permanent source, the body is the transaction's only use of a temporary table.
  const auto source = builder.Pick([&](const v1::Table& each) {
    return HoldsRows(each) && !IsGlobal(each) && !each.has_bounds() && each.name() != plan.target;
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

}  // namespace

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

std::optional<v1::Part> WriteByTrigger(Builder& builder, const v1::Table& table,
                                       std::string_view kind, std::string_view timing) {
  if (table.has_bounds()) return std::nullopt;
  std::optional<Firing> firing = InsertFiring(
      builder, {.kind = kind,
                .timing = timing,
                .body = absl::Substitute("INSERT INTO $0 VALUES (NEW.id + 1)", table.name()),
                .target = table.name()});
  if (!firing) return std::nullopt;
  *firing->insert.add_effects() = timing == "DEFERRED"
                                      ? effect::AddAtCommit(table.name(), firing->spare_tag)
                                      : effect::Add(table.name(), firing->spare_tag);
  return firing->insert;
}

}  // namespace pgresidue
