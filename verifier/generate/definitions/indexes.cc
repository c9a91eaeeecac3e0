// Every kind of index, and the ways to build one.

#include "verifier/generate/definitions/indexes.h"

#include <array>

namespace pgresidue {
namespace {

struct Method {
  std::string_view kind;
  std::string_view definition;  // Follows "CREATE INDEX name ON table".
  std::string_view matches_all;
  bool measurable = true;
  bool unique = false;
};

constexpr std::string_view kRangeOverlaps = "int4range(id, id + 1) && '[0,)'";
constexpr auto kMethods = std::to_array<Method>({
    {"btree-index", "(id)", "id > 0"},
    {"unique-index", "(id)", "id > 0", true, true},
    {"covering-index", "(id) INCLUDE (id)", "id > 0"},
    {"partial-index", "(id) WHERE id > 0", "id > 0"},
    {"expression-index", "((-id))", "-id < 0"},
    // The size of a new hash index follows the planner's estimate of the table.
    {"hash-index", "USING hash ((id > 0))", "(id > 0) = true", false},
    {"gin-index", "USING gin ((ARRAY[id, 0]))", "ARRAY[id, 0] @> ARRAY[0]"},
    {"gist-index", "USING gist (int4range(id, id + 1))", kRangeOverlaps},
    {"spgist-index", "USING spgist (int4range(id, id + 1))", kRangeOverlaps},
    {"brin-index", "USING brin (id)", "id > 0"},
});

std::string CreateSql(const Method& method, std::string_view name, std::string_view table) {
  return absl::Substitute("CREATE $0INDEX $1 ON $2 $3", method.unique ? "UNIQUE " : "", name, table,
                          method.definition);
}

std::optional<v1::Table> PickIndexable(const Builder& builder) {
  return builder.Pick([](const v1::Table& each) { return HoldsRows(each) && !IsGlobal(each); });
}

void CreateIndex(Builder& builder) {
  if (const auto table = PickIndexable(builder)) AppendIndex(builder, *table);
}

// Only on a temporary table. On a permanent one it waits for the snapshot of every other session,
// which would look like a hang.
void CreateConcurrently(Builder& builder) {
  const auto table =
      builder.Pick([](const v1::Table& each) { return HoldsRows(each) && IsLocal(each); });
  if (!table) return;
  const std::string name = builder.NewName("i");
  if (builder.Append(
          MakePart("concurrent-index",
                   absl::Substitute("CREATE INDEX CONCURRENTLY $0 ON $1 (id)", name, table->name()),
                   {effect::Need(v1::Need::CONDITION_NO_BLOCK),
                    effect::Need(v1::Need::CONDITION_ALTERABLE, table->name()),
                    effect::Define(name, {table->name()})}))) {
    builder.Remember("btree-index", {.name = name, .table = table->name()});
  }
}

// Rebuilding the index at commit must not call the function, which needs a snapshot.
void CreateOnFunction(Builder& builder) {
  const auto function =
      builder.HelperFor("function-index", v1::Table(), [](const std::string& name) {
        return MakePart(
            "function-index",
            absl::Substitute("CREATE FUNCTION pg_temp.$0() RETURNS int IMMUTABLE LANGUAGE sql "
                             "AS 'SELECT count(*)::int FROM pg_class WHERE false'",
                             name),
            {effect::Need(v1::Need::CONDITION_WRITABLE), effect::Define(name)});
      });
  const auto table = builder.Pick(IsOrdinary);
  if (!function || !table) return;
  const std::string definition =
      dice::Percent(70) ? "((id + pg_temp.$1()))" : "(id) WHERE id > pg_temp.$1()";
  builder.Append(MakePart(
      "function-index",
      absl::Substitute("CREATE INDEX ON $0 " + definition, table->name(), *function),
      {effect::Exists(*function), effect::Need(v1::Need::CONDITION_ALTERABLE, table->name())}));
}

void AddExclusionConstraint(Builder& builder) {
  const auto table = builder.Pick(IsOrdinary);
  if (!table) return;
  builder.Append(MakePart("exclusion-constraint",
                          absl::Substitute("ALTER TABLE $0 ADD EXCLUDE (id WITH =)", table->name()),
                          {effect::Need(v1::Need::CONDITION_ALTERABLE, table->name())}));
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
  for (const Method& method : kMethods) {
    for (const Builder::Helper& helper : builder.Helpers(method.kind)) {
      indexes.push_back({helper.name, helper.table, method.kind, method.matches_all});
    }
  }
  return indexes;
}

void AppendIndex(Builder& builder, const v1::Table& table) {
  std::vector<const Method*> methods;
  for (const Method& method : kMethods) {
    // On stock, an SP-GiST index that has outgrown its root page is broken by the next truncation.
    if (method.kind == "spgist-index" && (builder.On("bulk-insert") || builder.On("many-pages")))
      continue;
    if (builder.On(method.kind)) methods.push_back(&method);
  }
  if (methods.empty()) return;
  const auto wanted = [&](const Method* method) { return builder.Wants(method->kind); };
  if (std::ranges::any_of(methods, wanted)) std::erase_if(methods, std::not_fn(wanted));
  const Method& method = *dice::Among(methods);
  const std::string name = builder.NewName("i");
  v1::Part part = MakePart(method.kind, CreateSql(method, name, table.name()),
                           {effect::Define(name, {table.name()})});
  // The index of a global table is part of its definition: sessions may know it by other names.
  if (IsGlobal(table)) {
    builder.Append(part);
    return;
  }
  *part.add_effects() = effect::Need(v1::Need::CONDITION_ALTERABLE, table.name());
  if (builder.Append(part)) builder.Remember(method.kind, {.name = name, .table = table.name()});
}

std::vector<StepKind> IndexSteps() {
  static const auto* const probes = [] {
    auto* all = new std::vector<std::string>;
    for (const Method& method : kMethods) {
      all->push_back(CreateSql(method, "pgr_index", "pgr_probe") +
                     (method.measurable ? "; SELECT pg_relation_size('pgr_index')" : ""));
    }
    return all;
  }();
  const std::string_view btree_probe = probes->front();
  std::vector<StepKind> kinds = {
      {.name = "create-index",
       .weight = 7,
       .percent_on = 45,
       .append = CreateIndex,
       .arranges = true},
      {.name = "concurrent-index",
       .probe = btree_probe,
       .weight = 3,
       .percent_on = 10,
       .append = CreateConcurrently},
      {.name = "function-index",
       .probe = btree_probe,
       .weight = 3,
       .percent_on = 12,
       .append = CreateOnFunction},
      {.name = "exclusion-constraint",
       .probe = "ALTER TABLE pgr_probe ADD EXCLUDE (id WITH =)",
       .weight = 2,
       .percent_on = 10,
       .append = AddExclusionConstraint},
      {.name = "drop-index", .weight = 3, .percent_on = 50, .append = DropIndex},
  };
  for (size_t i = 0; i < kMethods.size(); ++i) {
    kinds.push_back({.name = kMethods[i].kind, .probe = (*probes)[i], .percent_on = 35});
  }
  return kinds;
}

}  // namespace pgresidue
