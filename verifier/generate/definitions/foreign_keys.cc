// Foreign keys: chains, stars, cycles, and tables that reference themselves.

#include "verifier/generate/builder.h"
#include "verifier/generate/definitions/shapes.h"

namespace pgresidue {
namespace {

bool IsReferable(const v1::Table& table) { return IsLocal(table) && table.key(); }

// Creates a table that references `others`, and that later ones can reference in turn.
std::optional<v1::Table> CreateReferrer(Builder& builder, const std::vector<std::string>& others) {
  if (!builder.space().local_tables) return std::nullopt;
  v1::Table table = builder.NewTable();
  table.set_key(true);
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
  CreateReferrer(builder, others);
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

std::optional<v1::Table> PickReferrer(const Builder& builder) {
  return builder.Pick(
      [](const v1::Table& each) { return IsOrdinary(each) && !each.references().empty(); });
}

void DropForeignKey(Builder& builder) {
  const auto table = PickReferrer(builder);
  if (!table) return;
  const std::string& other = dice::Among(table->references());
  builder.Append(MakePart("drop-foreign-key",
                          absl::Substitute("ALTER TABLE ONLY $0 DROP $1_id", table->name(), other),
                          {effect::Link(table->name(), other, true, /*remove=*/true)}));
}

// The key's check reads the referenced table, perhaps during the commit.
void InsertReference(Builder& builder) {
  const auto table = builder.Pick([](const v1::Table& each) {
    return (IsOrdinary(each) || IsGlobal(each)) && !each.references().empty();
  });
  if (!table) return;
  const v1::Table other = *builder.world().Find(dice::Among(table->references()));
  if (!builder.PickRow(other) && HoldsRows(other)) {
    builder.Append(plain::Control(v1::Control::COMMAND_BEGIN));
    builder.Append(plain::Insert(other.name(), builder.NewTags(other)));
  }
  const std::optional<int> row = builder.PickRow(other);
  if (!row) return;
  const int tag = builder.NewTags(*table);
  builder.Append(
      MakePart("insert-reference",
               absl::Substitute("INSERT INTO $0 (id, $1_id) VALUES ($2, $3)", table->name(),
                                other.name(), tag, *row),
               {effect::Need(v1::Need::CONDITION_REFERENCES, table->name(), other.name()),
                effect::HasRow(other.name(), *row), effect::Add(table->name(), tag)}));
}

// A table that keeps its rows may not reference one that loses them; the commit says so.
void ReferenceEmptiedTable(Builder& builder) {
  if (!builder.Idle()) return;
  std::optional<v1::Table> other = builder.Pick(
      [](const v1::Table& each) { return IsOrdinary(each) && each.key() && DeletesRows(each); });
  if (!other) other = CreateReferrer(builder, {});
  if (!other) return;
  builder.Append(MakePart("refused-foreign-key",
                          absl::Substitute("CREATE TEMP TABLE $0 (id int REFERENCES $1)",
                                           builder.NewName("t"), other->name()),
                          {effect::Need(v1::Need::CONDITION_NO_BLOCK),
                           effect::Need(v1::Need::CONDITION_KEY, other->name()),
                           effect::Need(v1::Need::CONDITION_DELETE_ROWS, other->name()),
                           effect::FailAtCommit("0A000")}));
}

// The probe never commits, so an error at commit is never taken for a missing ability.
constexpr std::string_view kProbe =
    "ALTER TABLE pgr_probe ADD PRIMARY KEY (id);"
    "CREATE TEMP TABLE pgr_child (id int REFERENCES pgr_probe ON DELETE SET NULL);"
    "INSERT INTO pgr_probe VALUES (1); INSERT INTO pgr_child VALUES (1)";

}  // namespace

std::vector<StepKind> ForeignKeySteps() {
  return {
      {.name = "foreign-key", .probe = kProbe, .weight = 7, .append = CreateWithForeignKey},
      {.name = "foreign-key-chain",
       .probe = kProbe,
       .weight = 6,
       .percent_on = 14,
       .append = CreateChain,
       .arranges = true},
      {.name = "deferred-foreign-key", .probe = kProbe},
      {.name = "add-foreign-key", .probe = kProbe, .weight = 6, .append = AddForeignKey},
      {.name = "drop-foreign-key",
       .probe = kProbe,
       .weight = 4,
       .percent_on = 50,
       .append = DropForeignKey},
      {.name = "insert-reference",
       .probe = kProbe,
       .weight = 6,
       .percent_on = 60,
       .append = InsertReference},
      {.name = "refused-foreign-key",
       .probe = kProbe,
       .weight = 4,
       .percent_on = 20,
       .append = ReferenceEmptiedTable},
  };
}

}  // namespace pgresidue
