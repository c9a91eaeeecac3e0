// Statements that name the table that they write to.

#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

using Write = std::optional<v1::Part>;

// A statement that adds one row: $0 is the table and $1 the tag.
v1::Part AddOne(Builder& builder, const v1::Table& table, std::string_view kind,
                std::string_view sql) {
  const int tag = builder.NewTags(table);
  return MakePart(kind, absl::Substitute(sql, table.name(), tag), {effect::Add(table.name(), tag)});
}

Write Insert(Builder& builder, const v1::Table& table) {
  return plain::Insert(table.name(), builder.NewTags(table));
}

// Enough rows for several pages of the heap and of every kind of index.
Write InsertMany(Builder& builder, const v1::Table& table) {
  const int count = dice::OneOf({3, 250, 600});
  v1::Part part = plain::Insert(table.name(), builder.NewTags(table, count), count);
  part.set_kind("bulk-insert");
  return part;
}

// Hashes do not compress, so the value is stored out of line.
Write InsertLargeValue(Builder& builder, const v1::Table& table) {
  if (!table.toast()) return std::nullopt;
  v1::Part part = AddOne(builder, table, "toast-insert",
                         "INSERT INTO $0 SELECT $1, string_agg(to_hex(hashint4(g)), '') "
                         "FROM generate_series(1, 800) g");
  *part.add_effects() = effect::Need(v1::Need::CONDITION_TOAST, table.name());
  return part;
}

// The row was narrow when it came, so no INSERT wrote to the TOAST table.
Write UpdateToLargeValue(Builder& builder, const v1::Table& table) {
  if (!table.toast()) return std::nullopt;
  if (!builder.PickRow(table)) {
    builder.Append(plain::Control(v1::Control::COMMAND_BEGIN));
    builder.Append(plain::Insert(table.name(), builder.NewTags(table)));
  }
  const std::optional<int> tag = builder.PickRow(table);
  if (!tag) return std::nullopt;
  v1::Part part = MakePart("toast-update", "UPDATE ONLY $0 SET note = $2 WHERE id = $1",
                           {effect::Need(v1::Need::CONDITION_TOAST, table.name()),
                            effect::HasRow(table.name(), *tag), effect::Add(table.name(), 0, 0)});
  if (builder.On("merge") && dice::Percent(50)) {
    part.set_sql(
        "MERGE INTO $0 USING (SELECT) s ON id = $1 WHEN MATCHED THEN UPDATE SET note = $2");
  } else if (table.key() && builder.On("on-conflict") && dice::Percent(50)) {
    part.set_sql("INSERT INTO $0 VALUES ($1) ON CONFLICT (id) DO UPDATE SET note = $2");
    *part.add_effects() = effect::Need(v1::Need::CONDITION_KEY, table.name());
  }
  part.set_sql(absl::Substitute(part.sql(), table.name(), *tag, kLargeValue));
  return part;
}

// Four such rows fill a page: up to more than temp_buffers holds by default.
Write FillPages(Builder& builder, const v1::Table& table) {
  if (!table.toast()) return std::nullopt;
  const int count = dice::OneOf({70, 600, 600, builder.space().private_server ? 4400 : 70});
  // The model copies a table's rows at each step.
  if (builder.model().fates().size() > 6000) return std::nullopt;
  const int tag = builder.NewTags(table, count);
  return MakePart(
      "many-pages",
      absl::Substitute("INSERT INTO $0 SELECT generate_series($1, $2), repeat('x', 1900)",
                       table.name(), tag, tag + count - 1),
      {effect::Need(v1::Need::CONDITION_TOAST, table.name()),
       effect::Add(table.name(), tag, count)});
}

Write InsertReadingAnother(Builder& builder, const v1::Table& table) {
  const auto source = builder.Pick(HoldsRows);
  if (!source) return std::nullopt;
  v1::Part part = AddOne(builder, table, "insert-select",
                         "INSERT INTO $0 SELECT $1 + 0 * count(*) FROM " + source->name());
  *part.add_effects() = effect::Exists(source->name());
  return part;
}

Write Upsert(Builder& builder, const v1::Table& table) {
  if (!table.key()) {
    return AddOne(builder, table, "on-conflict",
                  "INSERT INTO $0 VALUES ($1) ON CONFLICT DO NOTHING");
  }
  v1::Part part = AddOne(builder, table, "on-conflict",
                         "INSERT INTO $0 VALUES ($1) ON CONFLICT (id) DO UPDATE SET note = 'u'");
  *part.add_effects() = effect::Need(v1::Need::CONDITION_KEY, table.name());
  return part;
}

Write Merge(Builder& builder, const v1::Table& table) {
  return AddOne(builder, table, "merge",
                "MERGE INTO $0 t USING (VALUES ($1)) s (id) ON t.id = s.id "
                "WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)");
}

Write InsertInCte(Builder& builder, const v1::Table& table) {
  const std::string_view with = "WITH w AS (INSERT INTO $0 VALUES ($1) RETURNING id) ";
  const auto other = builder.PickTarget();
  if (!other || dice::Percent(50)) {
    return AddOne(builder, table, "writable-cte", absl::StrCat(with, "SELECT 1"));
  }
  const int tag = builder.NewTags(*other);
  v1::Part part = AddOne(builder, table, "writable-cte",
                         absl::StrCat(with, plain::Insert(other->name(), tag).sql()));
  *part.add_effects() = effect::Add(other->name(), tag);
  return part;
}

Write InsertUnderExplain(Builder& builder, const v1::Table& table) {
  return AddOne(builder, table, "explain-analyze", "EXPLAIN ANALYZE INSERT INTO $0 VALUES ($1)");
}

Write InsertQualified(Builder& builder, const v1::Table& table) {
  if (!IsLocal(table)) return std::nullopt;
  return AddOne(builder, table, "qualified-name", "INSERT INTO pg_temp.$0 VALUES ($1)");
}

Write Copy(Builder& builder, const v1::Table& table) {
  const int count = dice::OneOf({1, 1, 3});
  return CopyIn(table.name(), builder.NewTags(table, count), count);
}

Write CopyWithOptions(Builder& builder, const v1::Table& table) {
  v1::Part part = CopyIn(table.name(), builder.NewTags(table, 2), 2);
  part.set_kind("copy-options");
  // The first line is passed over by each.
  part.mutable_copy_data()->insert(0, "0\n");
  part.mutable_sql()->append(dice::OneOf({" (FORMAT csv, HEADER)", " WHERE id > 0"}));
  return part;
}

// It fills the visibility map, and needs new storage and no open cursor.
Write CopyFrozen(Builder& builder, const v1::Table& table) {
  const auto has_cursor = [](const v1::Step& step) {
    return !step.parts().empty() && step.parts(0).sql().starts_with("DECLARE ");
  };
  if (!IsLocal(table) || std::ranges::any_of(builder.scenario().steps(), has_cursor))
    return std::nullopt;
  const v1::Part copy = CopyIn(table.name(), builder.NewTags(table), 1);
  v1::Part part = MakePart(
      "copy-freeze", absl::Substitute("TRUNCATE ONLY $0; $1 (FREEZE)", table.name(), copy.sql()),
      {effect::Need(v1::Need::CONDITION_ALTERABLE, table.name()),
       effect::Need(v1::Need::CONDITION_UNREFERENCED, table.name()),
       effect::RemoveAll(table.name()), copy.effects(0)});
  part.set_copy_data(copy.copy_data());
  return part;
}

Write Delete(Builder& builder, const v1::Table& table) {
  const std::optional<int> tag = builder.PickRow(table);
  return tag && dice::Percent(70) ? plain::Delete(table.name(), *tag)
                                  : plain::DeleteAll(table.name());
}

Write Update(Builder& builder, const v1::Table& table) {
  const std::optional<int> old_tag = builder.PickRow(table);
  if (!old_tag) {
    return MakePart("update", absl::Substitute("UPDATE $0 SET note = 'u'", table.name()),
                    {effect::Exists(table.name()), effect::Add(table.name(), 0, 0)});
  }
  const int tag = builder.NewTags(table);
  return MakePart(
      "update",
      absl::Substitute("UPDATE $0 SET id = $1 WHERE id = $2", table.name(), tag, *old_tag),
      {effect::Need(v1::Need::CONDITION_UNREFERENCED, table.name()),
       effect::HasRow(table.name(), *old_tag), effect::Remove(table.name(), *old_tag),
       effect::Add(table.name(), tag)});
}

Write Truncate(Builder& builder, const v1::Table& table) {
  if (IsGlobal(table) && !builder.dialect()->Allows("truncate")) return std::nullopt;
  return MakePart("truncate", "TRUNCATE ONLY " + table.name(),
                  {effect::Need(v1::Need::CONDITION_ALTERABLE, table.name()),
                   effect::Need(v1::Need::CONDITION_UNREFERENCED, table.name()),
                   effect::RemoveAll(table.name())});
}

}  // namespace

std::vector<StepKind> WriteSteps() {
  return {
      {.name = "insert", .weight = 16, .percent_on = 100, .write = Insert},
      {.name = "bulk-insert", .weight = 3, .percent_on = 20, .write = InsertMany},
      {.name = "toast-insert", .weight = 10, .percent_on = 70, .write = InsertLargeValue},
      {.name = "toast-update",
       .probe = "UPDATE pgr_probe SET note = 'u'",
       .weight = 8,
       .percent_on = 50,
       .write = UpdateToLargeValue,
       .stands_alone = true},
      {.name = "many-pages", .weight = 5, .percent_on = 12, .write = FillPages},
      {.name = "insert-select", .weight = 5, .percent_on = 20, .write = InsertReadingAnother},
      {.name = "on-conflict",
       .probe = "ALTER TABLE pgr_probe ADD PRIMARY KEY (id);"
                "INSERT INTO pgr_probe VALUES (1) ON CONFLICT (id) DO UPDATE SET note = 'u'",
       .weight = 6,
       .write = Upsert},
      {.name = "merge",
       .probe = "MERGE INTO pgr_probe USING (SELECT 1) s ON false "
                "WHEN NOT MATCHED THEN INSERT VALUES (1)",
       .weight = 6,
       .write = Merge},
      {.name = "writable-cte",
       .probe = "WITH w AS (INSERT INTO pgr_probe VALUES (1) RETURNING id) SELECT 1",
       .weight = 6,
       .write = InsertInCte},
      {.name = "explain-analyze", .weight = 4, .percent_on = 15, .write = InsertUnderExplain},
      {.name = "qualified-name", .weight = 4, .percent_on = 15, .write = InsertQualified},
      {.name = "copy", .weight = 8, .percent_on = 35, .write = Copy, .stands_alone = true},
      {.name = "copy-options",
       .probe = "CREATE FUNCTION pg_temp.pgr_f() RETURNS void LANGUAGE plpgsql AS 'BEGIN COPY "
                "pgr_probe FROM STDIN WHERE id > 0; END'",
       .weight = 4,
       .percent_on = 10,
       .write = CopyWithOptions,
       .stands_alone = true},
      {.name = "copy-freeze",
       .probe = "TRUNCATE pgr_probe",
       .weight = 4,
       .percent_on = 12,
       .write = CopyFrozen,
       .stands_alone = true},
      {.name = "delete",
       .probe = "INSERT INTO pgr_probe VALUES (1); DELETE FROM pgr_probe",
       .weight = 3,
       .percent_on = 40,
       .write = Delete},
      {.name = "update",
       .probe = "INSERT INTO pgr_probe VALUES (1); UPDATE pgr_probe SET id = 2",
       .weight = 3,
       .percent_on = 40,
       .write = Update},
      {.name = "truncate", .probe = "TRUNCATE pgr_probe", .weight = 3, .write = Truncate},
  };
}

}  // namespace pgresidue
