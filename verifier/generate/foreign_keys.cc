// Foreign keys: chains, stars, cycles, and tables that reference themselves.

#include "verifier/generate/builder.h"
#include "verifier/generate/shapes.h"

namespace pgresidue {
namespace {

bool IsReferable(const v1::Table& table) {
  return IsLocal(table) && table.key() && !table.opaque();
}

// Creates a table that references `others`. With a key, later ones can reference it in turn.
std::optional<v1::Table> CreateReferrer(Builder& builder, const std::vector<std::string>& others,
                                        bool needs_key = true) {
  if (!builder.space().local_tables) return std::nullopt;
  v1::Table table = builder.NewTable();
  if (needs_key) table.set_key(true);
  if (dice::Percent(70)) table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  table.mutable_references()->Add(others.begin(), others.end());
  table.set_deferred_checks(!others.empty() && builder.On("deferred-foreign-key") &&
                            dice::Percent(50));
  table = Shaped(builder, table);
  if (!builder.Append(plain::CreateTable(table))) return std::nullopt;
  return table;
}

std::optional<v1::Table> PickReferable(const Builder& builder) {
  return builder.Pick([&](const v1::Table& each) {
    return IsReferable(each) && (!each.partitioned() || builder.On("partitioned-foreign-key"));
  });
}

void CreateWithForeignKey(Builder& builder) {
  std::optional<v1::Table> first = PickReferable(builder);
  if (!first) first = CreateReferrer(builder, {});
  if (!first) return;
  std::vector<std::string> others = {first->name()};
  if (const auto second = PickReferable(builder);
      second && second->name() != first->name() && dice::Percent(30)) {
    others.push_back(second->name());
  }
  CreateReferrer(builder, others, /*needs_key=*/false);
}

void Reference(Builder& builder, const std::string& table, const std::string& other) {
  builder.Append(
      MakePart("add-foreign-key",
               absl::Substitute("ALTER TABLE $0 ADD IF NOT EXISTS $1_id int, "
                                "ADD FOREIGN KEY ($1_id) REFERENCES $1 ON DELETE SET NULL",
                                table, other),
               {effect::Link(table, other, true, /*remove=*/false)}));
}

// Some chains are closed into a cycle.
void CreateChain(Builder& builder) {
  if (builder.world().relations().size() > 12) return;
  std::string first;
  std::vector<std::string> last;
  for (int length = dice::OneOf({2, 3, 3, 4, 6, 12}); length > 0; --length) {
    if (const auto table = CreateReferrer(builder, last)) last = {table->name()};
    if (first.empty() && !last.empty()) first = last[0];
  }
  if (!first.empty() && dice::Percent(50)) Reference(builder, first, last[0]);
}

// A key added later can point at a younger table, close a cycle, or reference its own table.
void AddForeignKey(Builder& builder) {
  const auto table = builder.Pick(IsOrdinary);
  const auto other = PickReferable(builder);
  if (table && other) Reference(builder, table->name(), other->name());
}

}  // namespace

Makers ForeignKeyMakers() {
  return {{"foreign-key", CreateWithForeignKey},
          {"foreign-key-chain", CreateChain},
          {"add-foreign-key", AddForeignKey}};
}

}  // namespace pgresidue
