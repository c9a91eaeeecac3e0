// DDL and maintenance that rebuild or rename a table and leave its rows as they are.

#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

// In `sql`, $0 is the table and $1 an unused name.
void Alter(Builder& builder, std::string_view kind, std::string_view sql,
           v1::Need::Condition condition = v1::Need::CONDITION_EXISTS) {
  const auto table = builder.Pick([&](const v1::Table& each) {
    return builder.Permits(kind, each) && HoldsRows(each) &&
           (each.key() || condition != v1::Need::CONDITION_KEY);
  });
  if (!table) return;
  builder.Append(MakePart(kind, absl::Substitute(sql, table->name(), builder.NewName("n")),
                          {effect::Need(v1::Need::CONDITION_ALTERABLE, table->name()),
                           effect::Need(condition, table->name())}));
}

void Vacuum(Builder& builder) {
  Alter(builder, "vacuum", dice::OneOf({"VACUUM $0", "VACUUM FREEZE $0", "VACUUM ANALYZE $0"}),
        v1::Need::CONDITION_NO_BLOCK);
}

void VacuumFull(Builder& builder) {
  Alter(builder, "vacuum-full", "VACUUM FULL $0", v1::Need::CONDITION_NO_BLOCK);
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

// They meet the tables of other sessions too, and must pass over them.
void MaintainDatabase(Builder& builder) {
  if (!builder.space().private_server || builder.dialect() != nullptr ||
      builder.world().relations().size() > 30)
    return;
  builder.Append(
      MakePart("maintain-database",
               dice::OneOf({"VACUUM", "CLUSTER", "CLUSTER", "REINDEX DATABASE postgres"}),
               {effect::Need(v1::Need::CONDITION_NO_BLOCK)}));
}

void TruncateMany(Builder& builder) {
  const auto one = builder.Pick(IsOrdinary);
  const auto other = builder.Pick(IsOrdinary);
  if (!one || !other || one->name() == other->name()) return;
  v1::Part part = MakePart(
      "truncate-many",
      absl::Substitute("TRUNCATE ONLY $0, ONLY $1 RESTART IDENTITY", one->name(), other->name()));
  for (const std::string& name : {one->name(), other->name()}) {
    *part.add_effects() = effect::Need(v1::Need::CONDITION_ALTERABLE, name);
    *part.add_effects() = effect::Need(v1::Need::CONDITION_UNREFERENCED, name);
    *part.add_effects() = effect::RemoveAll(name);
  }
  builder.Append(part);
}

void Analyze(Builder& builder) { Alter(builder, "analyze", "ANALYZE $0"); }
void Reindex(Builder& builder) { Alter(builder, "reindex", "REINDEX TABLE $0"); }

void ReindexConcurrently(Builder& builder) {
  Alter(builder, "concurrent-reindex", "REINDEX TABLE CONCURRENTLY $0",
        v1::Need::CONDITION_NO_BLOCK);
}

void Cluster(Builder& builder) {
  Alter(builder, "cluster", "CLUSTER $0 USING $0_pkey", v1::Need::CONDITION_KEY);
}

void Lock(Builder& builder) {
  if (!builder.Idle()) Alter(builder, "lock-table", "DO 'BEGIN LOCK $0; END'");
}

// A volatile default rewrites the table. A text column gives it a TOAST table that it lacked.
void AddColumn(Builder& builder) {
  const auto table = builder.Pick([&](const v1::Table& each) {
    if (IsTyped(each)) return false;
    return IsOrdinary(each) ||
           (builder.Permits("rewrite", each) && builder.Permits("serial", each) &&
            HoldsRows(each) && each.parent().empty());
  });
  if (!table) return;
  // A copy of a serial column loses its default when this table is dropped.
  const std::string_view sql =
      dice::OneOf({"ALTER TABLE $0 ADD $1 float8 DEFAULT random()", "ALTER TABLE $0 ADD $1 text",
                   "ALTER TABLE $0 ADD $1 serial; ALTER TABLE $0 ALTER $1 DROP NOT NULL"});
  builder.Append(MakePart("add-column", absl::Substitute(sql, table->name(), builder.NewName("n")),
                          {effect::Need(v1::Need::CONDITION_ALTERABLE, table->name())}));
}

// The old name is back before any other step needs it.
void WriteUnderAnotherName(Builder& builder) {
  const auto table = builder.Pick(IsOrdinary);
  if (!table) return;
  const int tag = builder.NewTags(*table);
  builder.Append(
      MakePart("rename-table",
               absl::Substitute("ALTER TABLE $0 RENAME TO $1; INSERT INTO $1 VALUES ($2); "
                                "ALTER TABLE $1 RENAME TO $0",
                                table->name(), builder.NewName("n"), tag),
               {effect::Need(v1::Need::CONDITION_ALTERABLE, table->name()),
                effect::Add(table->name(), tag)}));
}

}  // namespace

std::vector<StepKind> MaintenanceSteps() {
  const auto rare = [](std::string_view name, void (*append)(Builder&), std::string_view probe) {
    return StepKind{.name = name, .probe = probe, .weight = 3, .percent_on = 25, .append = append};
  };
  // VACUUM cannot be probed in a transaction, but VACUUM FULL needs what CLUSTER needs.
  constexpr std::string_view kClusterProbe =
      "ALTER TABLE pgr_probe ADD PRIMARY KEY (id); CLUSTER pgr_probe USING pgr_probe_pkey";
  return {
      rare("vacuum", Vacuum, ""),
      rare("vacuum-full", VacuumFull, kClusterProbe),
      rare("analyze", Analyze, "ANALYZE pgr_probe"),
      {.name = "maintain-many",
       .probe = "CREATE TEMP TABLE pgr_other (id int); ANALYZE pgr_probe, pgr_other",
       .weight = 1,
       .percent_on = 50,
       .append = MaintainMany},
      {.name = "maintain-database",
       .probe = kClusterProbe,
       .weight = 2,
       .percent_on = 5,
       .append = MaintainDatabase},
      {.name = "truncate-many",
       .probe = "TRUNCATE pgr_probe",
       .weight = 3,
       .percent_on = 10,
       .append = TruncateMany},
      rare("reindex", Reindex, "REINDEX TABLE pgr_probe"),
      // Checking the function's body parses the command without running it.
      rare("concurrent-reindex", ReindexConcurrently,
           "CREATE FUNCTION pg_temp.pgr_f() RETURNS void LANGUAGE plpgsql "
           "AS 'BEGIN REINDEX TABLE CONCURRENTLY pgr_probe; END'"),
      rare("cluster", Cluster, kClusterProbe),
      rare("lock-table", Lock, ""),
      rare("add-column", AddColumn, "ALTER TABLE pgr_probe ADD x float8 DEFAULT random()"),
      rare("rename-table", WriteUnderAnotherName, ""),
  };
}

}  // namespace pgresidue
