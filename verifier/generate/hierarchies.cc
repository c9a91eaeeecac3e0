// Partitions and inheritance, where each member has an ON COMMIT action of its own.

#include "verifier/generate/builder.h"
#include "verifier/generate/shapes.h"

namespace pgresidue {
namespace {

bool IsPartitioned(const v1::Table& table) { return table.partitioned(); }
bool IsLeafPartition(const v1::Table& table) {
  return HoldsRows(table) && table.has_bounds() && !table.parent().empty();
}

std::optional<v1::Table> NewPartition(Builder& builder, const v1::Table& parent, bool partitioned) {
  const std::optional<v1::Range> bounds = builder.NewBounds(parent, partitioned);
  if (!bounds) return std::nullopt;
  v1::Table table = builder.NewTable();
  *table.mutable_bounds() = *bounds;
  table.set_partitioned(partitioned);
  table.set_key(parent.key());
  table.set_toast(parent.toast());
  return table;
}

void AddPartitions(Builder& builder, const v1::Table& parent) {
  for (int count = dice::Between(1, 2); count > 0; --count) {
    std::optional<v1::Table> table =
        NewPartition(builder, parent, !parent.has_bounds() && dice::Percent(20));
    if (!table) return;
    table->set_parent(parent.name());
    if (builder.Append(plain::CreateTable(Shaped(builder, *table))) && table->partitioned()) {
      AddPartitions(builder, *table);
    }
  }
}

void Partition(Builder& builder) {
  if (const auto parent = builder.Pick(IsPartitioned); parent && dice::Percent(70)) {
    return AddPartitions(builder, *parent);
  }
  if (!builder.space().local_tables) return;
  v1::Table parent = builder.NewTable();
  parent.set_partitioned(true);
  parent.set_key(parent.key() && builder.On("partitioned-key"));
  if (builder.On("partitioned-foreign-key")) {
    const auto other =
        builder.Pick([](const v1::Table& each) { return IsLocal(each) && each.key(); });
    if (other && dice::Percent(60)) parent.add_references(other->name());
  }
  if (builder.Append(plain::CreateTable(parent))) AddPartitions(builder, parent);
}

// The parent, or the root above it.
std::string PickAncestor(const Builder& builder, const v1::Table& table) {
  const std::string& above = builder.world().Find(table.parent())->parent();
  return !above.empty() && dice::Percent(50) ? above : table.parent();
}

void MoveRow(Builder& builder) {
  const auto from = builder.Pick(IsLeafPartition);
  if (!from) return;
  const std::string ancestor = PickAncestor(builder, *from);
  const auto is_destination = [&](const v1::Table& each) {
    return IsLeafPartition(each) && each.name() != from->name() &&
           builder.world().Descends(each.name(), ancestor);
  };
  if (!builder.Pick(is_destination))
    AddPartitions(builder, v1::Table(*builder.world().Find(ancestor)));
  const auto to = builder.Pick(is_destination);
  if (!to) return;
  if (!builder.PickRow(*from)) {
    builder.Append(plain::Control(v1::Control::COMMAND_BEGIN));
    builder.Append(plain::Insert(from->name(), builder.NewTags(*from)));
  }
  if (!builder.PickRow(*from)) return;
  const int old_tag = *builder.PickRow(*from);
  const int tag = builder.NewTags(*to);
  builder.Append(
      MakePart("row-movement",
               absl::Substitute("UPDATE $0 SET id = $1 WHERE id = $2", ancestor, tag, old_tag),
               {effect::Need(v1::Need::CONDITION_DESCENDANT, from->name(), ancestor),
                effect::Need(v1::Need::CONDITION_DESCENDANT, to->name(), ancestor),
                effect::Need(v1::Need::CONDITION_UNREFERENCED, from->name()),
                effect::HasRow(from->name(), old_tag), effect::Remove(from->name(), old_tag),
                effect::Add(to->name(), tag)}));
}

void AttachOrDetach(Builder& builder) {
  if (const auto leaf = builder.Pick(IsLeafPartition); leaf && dice::Percent(50)) {
    // A detached partition would keep its parent's foreign keys as its own.
    for (const v1::Table* above = &*leaf; above != nullptr;
         above = builder.world().Find(above->parent())) {
      if (!above->references().empty()) return;
    }
    builder.Append(MakePart(
        "attach-detach",
        absl::Substitute("ALTER TABLE $0 DETACH PARTITION $1", leaf->parent(), leaf->name()),
        {effect::Link(leaf->name(), leaf->parent(), false, /*remove=*/true)}));
    return;
  }
  const auto parent = builder.Pick(IsPartitioned);
  if (!parent) return;
  std::optional<v1::Table> table = NewPartition(builder, *parent, /*partitioned=*/false);
  if (!table) return;
  table->set_key(false);
  builder.Append(MakePart("attach-detach",
                          absl::Substitute("CREATE TEMP TABLE $0 (LIKE $1)$2", table->name(),
                                           parent->name(), OnCommitClause(*table)),
                          {effect::Exists(parent->name()), effect::Create(*table)}));
  builder.Append(MakePart("attach-detach",
                          absl::Substitute("ALTER TABLE $0 ATTACH PARTITION $1 $2", parent->name(),
                                           table->name(), BoundsClause(table->bounds())),
                          {effect::Link(table->name(), parent->name(), false, /*remove=*/false)}));
}

void Inherit(Builder& builder) {
  const auto parent = builder.Pick([](const v1::Table& each) {
    return HoldsRows(each) && !IsGlobal(each) && !each.has_bounds() && !HasCounter(each);
  });
  if (!parent || !builder.space().local_tables) return;
  v1::Table table = builder.NewTable();
  table.set_parent(parent->name());
  table.set_toast(parent->toast());
  builder.Append(plain::CreateTable(Shaped(builder, table)));
}

}  // namespace

Makers HierarchyMakers() {
  return {{"partition", Partition},
          {"row-movement", MoveRow},
          {"attach-detach", AttachOrDetach},
          {"inheritance", Inherit}};
}

}  // namespace pgresidue
