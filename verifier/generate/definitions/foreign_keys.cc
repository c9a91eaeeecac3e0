// Foreign keys: chains, stars, cycles, and tables that reference themselves.

#include "verifier/generate/definitions/shapes.h"
#include "verifier/generate/draft.h"

namespace pgresidue {
namespace {

bool IsReferable(const v1::Table& table) { return IsLocal(table) && table.key(); }

// Creates a table that references `others`, and that later ones can reference in turn.
std::optional<v1::Table> CreateReferrer(Draft& draft, const std::vector<std::string>& others) {
  if (!draft.repertoire().local_tables) return std::nullopt;
  v1::Table table = draft.NewTable();
  table.set_key(true);
  if (dice::Percent(70)) table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  table.mutable_references()->Add(others.begin(), others.end());
  table.set_deferred_checks(!others.empty() && draft.On("deferred-foreign-key") &&
                            dice::Percent(50));
  table = Shaped(draft, table);
  if (!draft.Append(plain::CreateTable(table))) return std::nullopt;
  return table;
}

std::optional<v1::Table> PickReferable(const Draft& draft) {
  return draft.Pick([&](const v1::Table& each) {
    return IsReferable(each) && (!each.partitioned() || draft.On("partitioned-foreign-key"));
  });
}

void CreateWithForeignKey(Draft& draft) {
  std::optional<v1::Table> first = PickReferable(draft);
  if (!first) first = CreateReferrer(draft, {});
  if (!first) return;
  std::vector<std::string> others = {first->name()};
  if (const auto second = PickReferable(draft);
      second && second->name() != first->name() && dice::Percent(30)) {
    others.push_back(second->name());
  }
  CreateReferrer(draft, others);
}

void Reference(Draft& draft, const std::string& table, const std::string& other) {
  draft.Append(MakePart("add-foreign-key",
                        absl::Substitute("ALTER TABLE $0 ADD IF NOT EXISTS $1_id int, "
                                         "ADD FOREIGN KEY ($1_id) REFERENCES $1 ON DELETE SET NULL",
                                         table, other),
                        {effect::Link(table, other, true, /*remove=*/false)}));
}

// Some chains are closed into a cycle.
void CreateChain(Draft& draft) {
  if (draft.world().relations().size() > 12) return;
  std::string first;
  std::vector<std::string> last;
  for (int length = dice::OneOf({2, 3, 3, 4, 6, 12}); length > 0; --length) {
    if (const auto table = CreateReferrer(draft, last)) last = {table->name()};
    if (first.empty() && !last.empty()) first = last[0];
  }
  if (!first.empty() && dice::Percent(50)) Reference(draft, first, last[0]);
}

// A key added later can point at a younger table, close a cycle, or reference its own table.
void AddForeignKey(Draft& draft) {
  const auto table = draft.Pick(IsOrdinary);
  const auto other = PickReferable(draft);
  if (table && other) Reference(draft, table->name(), other->name());
}

std::optional<v1::Table> PickReferrer(const Draft& draft) {
  return draft.Pick(
      [](const v1::Table& each) { return IsOrdinary(each) && !each.references().empty(); });
}

void DropForeignKey(Draft& draft) {
  const auto table = PickReferrer(draft);
  if (!table) return;
  const std::string& other = dice::Among(table->references());
  draft.Append(MakePart("drop-foreign-key",
                        absl::Substitute("ALTER TABLE ONLY $0 DROP $1_id", table->name(), other),
                        {effect::Link(table->name(), other, true, /*remove=*/true)}));
}

// The key's check reads the referenced table, perhaps during the commit.
void InsertReference(Draft& draft) {
  const auto table = draft.Pick([](const v1::Table& each) {
    return (IsOrdinary(each) || IsGlobal(each)) && !each.references().empty();
  });
  if (!table) return;
  const v1::Table other = *draft.world().Find(dice::Among(table->references()));
  if (!draft.PickRow(other) && HoldsRows(other)) {
    draft.Append(plain::Control(v1::Control::COMMAND_BEGIN));
    draft.Append(plain::Insert(other.name(), draft.NewTags(other)));
  }
  const std::optional<int> row = draft.PickRow(other);
  if (!row) return;
  const int tag = draft.NewTags(*table);
  draft.Append(MakePart("insert-reference",
                        absl::Substitute("INSERT INTO $0 (id, $1_id) VALUES ($2, $3)",
                                         table->name(), other.name(), tag, *row),
                        {effect::Need(v1::Need::CONDITION_REFERENCES, table->name(), other.name()),
                         effect::HasRow(other.name(), *row), effect::Add(table->name(), tag)}));
}

// A table that keeps its rows may not reference one that loses them; the commit says so.
void ReferenceEmptiedTable(Draft& draft) {
  if (!draft.Idle()) return;
  std::optional<v1::Table> other = draft.Pick(
      [](const v1::Table& each) { return IsOrdinary(each) && each.key() && DeletesRows(each); });
  if (!other) other = CreateReferrer(draft, {});
  if (!other) return;
  draft.Append(MakePart("refused-foreign-key",
                        absl::Substitute("CREATE TEMP TABLE $0 (id int REFERENCES $1)",
                                         draft.NewName("t"), other->name()),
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
