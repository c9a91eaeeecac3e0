// What a table can be made of, apart from the two columns that scenarios use. Any shape goes with
// any other, and with every way to write, commit and look.

#include "verifier/generate/definitions/shapes.h"

#include <array>

namespace pgresidue {
namespace {

enum class Clause : uint8_t { kElement, kParameter, kTablespace };

struct Trait {
  std::string_view kind;
  Clause clause;
  std::string_view sql;  // $0 is the table.
};

constexpr auto kTraits = std::to_array<Trait>({
    {"identity-column", Clause::kElement, "$0_n int GENERATED ALWAYS AS IDENTITY"},
    {"serial-column", Clause::kElement, "$0_s bigserial"},
    {"generated-column", Clause::kElement, "$0_g int GENERATED ALWAYS AS (-id) STORED"},
    {"virtual-column", Clause::kElement, "$0_v int GENERATED ALWAYS AS (-id) VIRTUAL"},
    {"domain-column", Clause::kElement, "$0_d information_schema.cardinal_number DEFAULT 1"},
    {"array-column", Clause::kElement, "$0_a int[] DEFAULT array_fill(1, '{100}')"},
    // Through this, every kind of write stores a value out of line.
    {"toasted-default", Clause::kElement, "$0_w text DEFAULT (7::numeric ^ 4000)::text"},
    {"fillfactor", Clause::kParameter, "fillfactor = 10"},
    {"vacuum-parameter", Clause::kParameter, "vacuum_truncate = false"},
    {"toast-parameter", Clause::kParameter, "toast_tuple_target = 128"},
    {"tablespace", Clause::kTablespace, "pgr_space"},
});

v1::Shape ShapeOf(const Trait& trait) {
  v1::Shape shape;
  shape.set_kind(trait.kind);
  if (trait.clause == Clause::kElement) shape.set_element(trait.sql);
  if (trait.clause == Clause::kParameter) shape.set_parameter(trait.sql);
  if (trait.clause == Clause::kTablespace) shape.set_tablespace(trait.sql);
  return shape;
}

// In `sql`, $0 is the table and $1 an unused name.
void AlterShape(Builder& builder, std::string_view kind, std::string_view sql,
                v1::Need::Condition condition = v1::Need::CONDITION_EXISTS) {
  const auto table = builder.Pick([&](const v1::Table& each) {
    return IsOrdinary(each) && !IsTyped(each) &&
           (each.toast() || condition != v1::Need::CONDITION_TOAST);
  });
  if (!table) return;
  builder.Append(MakePart(kind, absl::Substitute(sql, table->name(), builder.NewName("n")),
                          {effect::Need(v1::Need::CONDITION_ALTERABLE, table->name()),
                           effect::Need(condition, table->name())}));
}

void SetStorage(Builder& builder) {
  AlterShape(builder, "column-storage",
             dice::OneOf({"ALTER TABLE ONLY $0 ALTER note SET STORAGE EXTERNAL",
                          "ALTER TABLE ONLY $0 ALTER note SET STORAGE MAIN"}),
             v1::Need::CONDITION_TOAST);
}

void SetCompression(Builder& builder) {
  AlterShape(builder, "column-compression", "ALTER TABLE ONLY $0 ALTER note SET COMPRESSION pglz");
}

void SetParameter(Builder& builder) {
  AlterShape(
      builder, "set-parameter",
      dice::OneOf({"ALTER TABLE $0 SET (parallel_workers = 2)", "ALTER TABLE $0 RESET (fillfactor)",
                   "ALTER TABLE $0 SET (autovacuum_enabled = false)"}));
}

void SetTablespace(Builder& builder) {
  AlterShape(builder, "tablespace",
             dice::OneOf({"ALTER TABLE $0 SET TABLESPACE pgr_space",
                          "ALTER TABLE $0 SET TABLESPACE pg_default",
                          "SET temp_tablespaces = pgr_space"}));
}

// The rewrite leaves a dropped column.
void ChangeType(Builder& builder) {
  AlterShape(
      builder, "alter-type",
      "ALTER TABLE $0 ADD $1 int; ALTER TABLE $0 ALTER $1 TYPE int8; ALTER TABLE $0 DROP $1");
}

// pg_class still says that the table has a child, index, trigger or rule, until maintenance
// corrects it.
void LeaveStaleFlag(Builder& builder) {
  AlterShape(
      builder, "stale-flag",
      dice::OneOf({"CREATE TEMP TABLE $1 () INHERITS ($0); DROP TABLE $1",
                   "CREATE TEMP TABLE $1 () INHERITS ($0); DROP TABLE $1",
                   "CREATE INDEX $1 ON $0 (id); DROP INDEX $1",
                   "CREATE RULE $1 AS ON DELETE TO $0 DO ALSO NOTHING; DROP RULE $1 ON $0"}));
  if (dice::Percent(25)) return;
  if (!builder.Idle()) builder.Append(plain::Control(v1::Control::COMMAND_COMMIT));
  AppendByName(builder, dice::OneOf({"maintain-many", "maintain-many", "maintain-many", "vacuum",
                                     "analyze"}));
}

// Dropping the table then has to read the catalog's own TOAST table.
void AddLongConstraint(Builder& builder) {
  AlterShape(
      builder, "long-constraint",
      "DO $$d$$BEGIN EXECUTE format('ALTER TABLE $0 ADD CONSTRAINT $1 CHECK (id::text <> %L) NO "
      "INHERIT', "
      "7::numeric ^ 9000); END$$d$$");
}

// It cannot hold tags, so its own SQL counts its rows.
void UseTableWithoutColumns(Builder& builder) {
  if (!builder.Idle() || !builder.space().local_tables) return;
  const std::string name = builder.NewName("n");
  const std::string check = absl::Substitute(
      "DO $$d$$BEGIN IF EXISTS (SELECT FROM $0) THEN RAISE '$0 is not empty' USING ERRCODE = '$1'; "
      "END IF; END$$d$$",
      name, kNotEmptySqlstate);
  std::vector<v1::Step> steps;
  for (const std::string& sql : {"CREATE TEMP TABLE " + name + " () ON COMMIT DELETE ROWS",
                                 "INSERT INTO " + name + " DEFAULT VALUES", check}) {
    steps.push_back(On(builder.connection(),
                       MakePart("no-columns", sql, {effect::Need(v1::Need::CONDITION_NO_BLOCK)})));
  }
  builder.AppendGroup(std::move(steps));
}

}  // namespace

v1::Table Shaped(const Builder& builder, v1::Table table, bool own_columns) {
  if (!IsLocal(table) || table.partitioned()) return table;
  own_columns &= table.parent().empty();
  if (own_columns && table.references().empty() && builder.Draws("typed-table", 20)) {
    v1::Shape& shape = *table.add_shapes();
    shape.set_kind("typed-table");
    shape.set_typed(true);
    own_columns = false;
  }
  for (const Trait& trait : kTraits) {
    if ((trait.clause == Clause::kElement && !own_columns) || !builder.Draws(trait.kind, 40))
      continue;
    *table.add_shapes() = ShapeOf(trait);
    if (trait.kind == "toasted-default") table.set_toast(true);
  }
  return table;
}

bool HasCounter(const v1::Table& table) {
  return std::ranges::any_of(table.shapes(), [](const v1::Shape& shape) {
    return shape.kind() == "identity-column" || shape.kind() == "serial-column";
  });
}

std::vector<StepKind> ShapeSteps() {
  static const auto* const probes = [] {
    auto* all = new std::vector<std::string>;
    for (const Trait& trait : kTraits) {
      v1::Table table;
      table.set_name("pgr_shaped");
      *table.add_shapes() = ShapeOf(trait);
      all->push_back(plain::CreateTable(table).sql());
    }
    return all;
  }();
  const auto rare = [](std::string_view name, void (*append)(Builder&), std::string_view probe) {
    return StepKind{.name = name, .probe = probe, .weight = 3, .percent_on = 10, .append = append};
  };
  std::vector<StepKind> kinds = {
      {.name = "typed-table",
       .probe = "CREATE TYPE pg_temp.pgr_y AS (id int); CREATE TEMP TABLE pgr_z OF pg_temp.pgr_y",
       .percent_on = 10},
      rare("column-storage", SetStorage, "ALTER TABLE pgr_probe ALTER note SET STORAGE EXTERNAL"),
      rare("column-compression", SetCompression,
           "ALTER TABLE pgr_probe ALTER note SET COMPRESSION pglz"),
      rare("set-parameter", SetParameter,
           "ALTER TABLE pgr_probe SET (parallel_workers = 2, autovacuum_enabled = false)"),
      rare("alter-type", ChangeType, "ALTER TABLE pgr_probe ALTER id TYPE int8"),
      rare("long-constraint", AddLongConstraint, ""),
      {.name = "stale-flag",
       .probe = "CREATE TEMP TABLE pgr_z () INHERITS (pgr_probe); CREATE INDEX ON pgr_z (id)",
       .weight = 4,
       .percent_on = 20,
       .append = LeaveStaleFlag},
      rare("no-columns", UseTableWithoutColumns, "CREATE TEMP TABLE pgr_z ()"),
  };
  // An unknown storage parameter is refused as a wrong value.
  kinds[3].refusal = "22023";
  for (size_t i = 0; i < kTraits.size(); ++i) {
    StepKind& kind = kinds.emplace_back(
        StepKind{.name = kTraits[i].kind, .probe = (*probes)[i], .percent_on = 14});
    if (kTraits[i].clause == Clause::kParameter) kind.refusal = "22023";
    if (kTraits[i].clause != Clause::kTablespace) continue;
    kind.weight = 3;
    kind.append = SetTablespace;
    kind.optional = true;
  }
  return kinds;
}

}  // namespace pgresidue
