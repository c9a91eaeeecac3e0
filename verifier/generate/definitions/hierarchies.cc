// Partitions and inheritance, where each member has an ON COMMIT action of its own.

#include "verifier/generate/builder.h"
#include "verifier/generate/definitions/shapes.h"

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

// The partition is opened by tuple routing, not by the parser.
std::optional<v1::Part> Route(Builder& builder, bool copy) {
  const auto leaf = builder.Pick(IsLeafPartition);
  if (!leaf) return std::nullopt;
  const std::string ancestor = PickAncestor(builder, *leaf);
  const int tag = builder.NewTags(*leaf);
  v1::Part part = MakePart(copy ? "routed-copy" : "routed-insert",
                           copy ? absl::Substitute("COPY $0 (id) FROM STDIN", ancestor)
                                : plain::Insert(ancestor, tag).sql(),
                           {effect::Need(v1::Need::CONDITION_DESCENDANT, leaf->name(), ancestor),
                            effect::Add(leaf->name(), tag)});
  if (copy) part.set_copy_data(absl::StrCat(tag, "\n"));
  return part;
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

void Disinherit(Builder& builder) {
  const auto child = builder.Pick(
      [](const v1::Table& each) { return !each.parent().empty() && !each.has_bounds(); });
  if (!child) return;
  builder.Append(
      MakePart("no-inherit",
               absl::Substitute("ALTER TABLE $0 NO INHERIT $1", child->name(), child->parent()),
               {effect::Link(child->name(), child->parent(), false, /*remove=*/true)}));
}

}  // namespace

std::vector<StepKind> HierarchySteps() {
#define PARTITIONED "CREATE TEMP TABLE pgr_p (id int) PARTITION BY RANGE (id);"
#define PARTITION(n) \
  "CREATE TEMP TABLE pgr_p" #n " PARTITION OF pgr_p FOR VALUES FROM (" #n "0) TO (" #n "9);"
  return {
      {.name = "partition",
       .probe = PARTITIONED PARTITION(1),
       .weight = 9,
       .percent_on = 28,
       .append = Partition},
      {.name = "partitioned-key",
       .probe = PARTITIONED "ALTER TABLE pgr_p ADD PRIMARY KEY (id)",
       .percent_on = 70,
       .arranges = true},
      {.name = "partitioned-foreign-key",
       .probe = PARTITIONED "ALTER TABLE pgr_p ADD PRIMARY KEY (id);"
                            "ALTER TABLE pgr_probe ADD FOREIGN KEY (id) REFERENCES pgr_p",
       .percent_on = 60,
       .arranges = true,
       .refusal = "42809"},
      {.name = "routed-insert",
       .weight = 14,
       .percent_on = 85,
       .write = [](Builder& builder, const v1::Table&) { return Route(builder, false); }},
      {.name = "routed-copy",
       .weight = 6,
       .percent_on = 50,
       .write = [](Builder& builder, const v1::Table&) { return Route(builder, true); },
       .stands_alone = true},
      {.name = "row-movement",
       .probe = PARTITIONED PARTITION(1) PARTITION(2) "INSERT INTO pgr_p VALUES (10);"
                                                      "UPDATE pgr_p SET id = 20",
       .weight = 12,
       .percent_on = 60,
       .append = MoveRow,
       .refusal = "23514"},
      {.name = "attach-detach", .weight = 8, .percent_on = 60, .append = AttachOrDetach},
      {.name = "inheritance",
       .probe = "CREATE TEMP TABLE pgr_child () INHERITS (pgr_probe)",
       .weight = 5,
       .percent_on = 25,
       .append = Inherit},
      {.name = "no-inherit", .weight = 5, .percent_on = 60, .append = Disinherit},
  };
#undef PARTITION
#undef PARTITIONED
}

}  // namespace pgresidue
