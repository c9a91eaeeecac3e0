// Indexes, and maintenance of several tables at once.

#include "verifier/generate/indexes.h"

#include "verifier/generate/instantiate.h"

namespace pgresidue {
namespace {

std::optional<v1::Table> PickIndexable(const Builder& builder) {
  return builder.Pick([](const v1::Table& each) { return HoldsRows(each) && !IsGlobal(each); });
}

void CreateIndex(Builder& builder) {
  if (const auto table = PickIndexable(builder)) AppendIndex(builder, *table);
}

void SetOption(Builder& builder) {
  std::vector<Index> indexes = Indexes(builder);
  std::erase_if(indexes, [](const Index& each) { return !each.kind->texts.contains("options"); });
  const auto in_focus = [&](const Index& each) { return each.table == builder.focus(); };
  if (std::ranges::any_of(indexes, in_focus)) std::erase_if(indexes, std::not_fn(in_focus));
  if (indexes.empty()) return;
  const Index& index = dice::Among(indexes);
  builder.Append(MakePart("index-option",
                          absl::Substitute("ALTER INDEX $0 SET ($1)", index.name,
                                           Expand(builder, index.kind->Text("options"))),
                          {effect::Need(v1::Need::CONDITION_ALTERABLE, index.name)}));
}

// These commit after each table, so the ON COMMIT actions run within the command.
void MaintainMany(Builder& builder) {
  std::vector<std::string> names;
  v1::Part part = MakePart(
      "maintain-many",
      dice::OneOf({"ANALYZE ", "ANALYZE ", "VACUUM ", "VACUUM (ANALYZE) ", "VACUUM (FULL) "}),
      {effect::Need(v1::Need::CONDITION_NO_BLOCK)});
  for (const auto& [name, relation] : builder.world().relations()) {
    if (!IsLocal(*relation.table) || names.size() == 8 || dice::Percent(15)) continue;
    names.insert(names.begin() + dice::Between(0, static_cast<int>(names.size())), name);
  }
  // For the reason that "use-an-xid" gives in maintenance.templates.
  if (names.size() > 1 && builder.Idle() && part.sql().starts_with("VACUUM"))
    builder.Append(MakePart("maintain-many", "SELECT txid_current() > 0"));
  // Shrinking then keeps the few that matter.
  if (names.size() > 2 && names.size() % 2 == 1) names.push_back(names[0]);
  for (size_t i = 0; i + 1 < names.size(); i += 2) {
    v1::Part pair = part;
    absl::StrAppend(pair.mutable_sql(), names[i], ", ", names[i + 1]);
    *pair.add_effects() = effect::Exists(names[i]);
    *pair.add_effects() = effect::Exists(names[i + 1]);
    builder.Append(pair);
  }
}

void DropIndex(Builder& builder) {
  const std::vector<Index> indexes = Indexes(builder);
  if (indexes.empty()) return;
  const Index& index = dice::Among(indexes);
  // An index of a partition may have been adopted by an index of its parent.
  if (builder.world().Find(index.table)->has_bounds()) return;
  builder.Append(MakePart(
      "drop-index", "DROP INDEX " + index.name,
      {effect::Need(v1::Need::CONDITION_ALTERABLE, index.name), effect::Drop(index.name)}));
}

}  // namespace

std::vector<Index> Indexes(const Builder& builder) {
  std::vector<Index> indexes;
  for (const StepKind& kind : AllStepKinds()) {
    if (kind.form != StepKind::Form::kIndex) continue;
    for (const Builder::Helper& helper : builder.Helpers(kind.name))
      indexes.push_back({helper.name, helper.table, &kind, kind.Text("matches")});
  }
  return indexes;
}

bool MayHaveSpgist(const Builder& builder) {
  return builder.On("spgist-index") &&
         std::ranges::none_of(kPageFillers, [&](const char* kind) { return builder.On(kind); });
}

void AppendIndex(Builder& builder, const v1::Table& table) {
  std::vector<const StepKind*> methods = builder.kinds();
  std::erase_if(methods, [&](const StepKind* kind) {
    return kind->form != StepKind::Form::kIndex ||
           (kind->name == "spgist-index" && !MayHaveSpgist(builder));
  });
  if (methods.empty() || table.opaque()) return;
  const auto wanted = [&](const StepKind* method) { return builder.Wants(method->name); };
  if (std::ranges::any_of(methods, wanted)) std::erase_if(methods, std::not_fn(wanted));
  const StepKind& method = *dice::Among(methods);
  const std::string name = builder.NewName("i");
  v1::Part part = MakePart(method.name, IndexSql(method, name, table.name()),
                           {effect::Define(name, {table.name()})});
  // The index of a global table is part of its definition: sessions may know it by other names.
  if (IsGlobal(table)) {
    builder.Append(part);
    return;
  }
  *part.add_effects() = effect::Need(v1::Need::CONDITION_ALTERABLE, table.name());
  if (builder.Append(part)) builder.Remember(method.name, {.name = name, .table = table.name()});
}

Makers IndexMakers() {
  return {{"create-index", CreateIndex},
          {"drop-index", DropIndex},
          {"index-option", SetOption},
          {"maintain-many", MaintainMany}};
}

}  // namespace pgresidue
