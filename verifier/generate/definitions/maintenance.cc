// DDL and maintenance that rebuild or rename a table and leave its rows as they are.

#include "verifier/generate/draft.h"

namespace pgresidue {
namespace {

// In `sql`, $0 is the table and $1 an unused name.
void Alter(Draft& draft, std::string_view kind, std::string_view sql,
           v1::Need::Condition condition = v1::Need::CONDITION_EXISTS) {
  const auto table = draft.Pick([&](const v1::Table& each) {
    return draft.Permits(kind, each) && HoldsRows(each) &&
           (each.key() || condition != v1::Need::CONDITION_KEY);
  });
  if (!table) return;
  draft.Append(MakePart(kind, absl::Substitute(sql, table->name(), draft.NewName("n")),
                        {effect::Need(v1::Need::CONDITION_ALTERABLE, table->name()),
                         effect::Need(condition, table->name())}));
}

void Vacuum(Draft& draft) {
  Alter(draft, "vacuum", dice::OneOf({"VACUUM $0", "VACUUM FREEZE $0", "VACUUM ANALYZE $0"}),
        v1::Need::CONDITION_NO_BLOCK);
}

void VacuumFull(Draft& draft) {
  Alter(draft, "vacuum-full", "VACUUM FULL $0", v1::Need::CONDITION_NO_BLOCK);
}

void Analyze(Draft& draft) { Alter(draft, "analyze", "ANALYZE $0"); }
void Reindex(Draft& draft) { Alter(draft, "reindex", "REINDEX TABLE $0"); }

void ReindexConcurrently(Draft& draft) {
  Alter(draft, "concurrent-reindex", "REINDEX TABLE CONCURRENTLY $0", v1::Need::CONDITION_NO_BLOCK);
}

void Cluster(Draft& draft) {
  Alter(draft, "cluster", "CLUSTER $0 USING $0_pkey", v1::Need::CONDITION_KEY);
}

void Lock(Draft& draft) {
  if (!draft.Idle()) Alter(draft, "lock-table", "DO 'BEGIN LOCK $0; END'");
}

// A volatile default rewrites the table. A text column gives it a TOAST table that it lacked.
void AddColumn(Draft& draft) {
  const auto table = draft.Pick([&](const v1::Table& each) {
    return IsOrdinary(each) || (draft.Permits("rewrite", each) && draft.Permits("serial", each) &&
                                HoldsRows(each) && each.parent().empty());
  });
  if (!table) return;
  const std::string_view type = dice::OneOf({"float8 DEFAULT random()", "text", "serial"});
  draft.Append(MakePart(
      "add-column",
      absl::Substitute("ALTER TABLE $0 ADD $1 $2", table->name(), draft.NewName("n"), type),
      {effect::Need(v1::Need::CONDITION_ALTERABLE, table->name())}));
}

// The old name is back before any other step needs it.
void WriteUnderAnotherName(Draft& draft) {
  const auto table = draft.Pick(IsOrdinary);
  if (!table) return;
  const int tag = draft.NewTags(*table);
  draft.Append(MakePart("rename-table",
                        absl::Substitute("ALTER TABLE $0 RENAME TO $1; INSERT INTO $1 VALUES ($2); "
                                         "ALTER TABLE $1 RENAME TO $0",
                                         table->name(), draft.NewName("n"), tag),
                        {effect::Need(v1::Need::CONDITION_ALTERABLE, table->name()),
                         effect::Add(table->name(), tag)}));
}

}  // namespace

std::vector<StepKind> MaintenanceSteps() {
  const auto rare = [](std::string_view name, void (*append)(Draft&), std::string_view probe) {
    return StepKind{.name = name, .probe = probe, .weight = 3, .percent_on = 25, .append = append};
  };
  // VACUUM cannot be probed in a transaction, but VACUUM FULL needs what CLUSTER needs.
  constexpr std::string_view kClusterProbe =
      "ALTER TABLE pgr_probe ADD PRIMARY KEY (id); CLUSTER pgr_probe USING pgr_probe_pkey";
  return {
      rare("vacuum", Vacuum, ""),
      rare("vacuum-full", VacuumFull, kClusterProbe),
      rare("analyze", Analyze, "ANALYZE pgr_probe"),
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
