// Sessions that run at once: two write, commit and look, while a third changes what they share.

#include "verifier/generate/draft.h"
#include "verifier/generate/statements/looks.h"

namespace pgresidue {
namespace {

void CommitTurn(Draft& draft) {
  draft.Append(plain::Control(v1::Control::COMMAND_BEGIN));
  for (int writes = dice::Between(1, 3); writes > 0; --writes) {
    if (const auto write = draft.SomeWrite(/*alone=*/false)) draft.Append(*write);
  }
  draft.Append(plain::Control(dice::Percent(85) ? v1::Control::COMMAND_COMMIT
                                                : v1::Control::COMMAND_ROLLBACK));
  AppendLook(draft, /*everything=*/false);
}

// Each makes the other sessions rebuild cached entries, and can be run again.
void ChangeSharedObject(Draft& draft) {
  // In each, $0 is an unused name and $1 a global table.
  std::vector<std::string_view> changes = {
      "CREATE TEMP TABLE $0 (id int PRIMARY KEY); DROP TABLE $0",
      // So many invalidations overflow their queue, which resets every cache of a session.
      "DO $$d$$BEGIN FOR i IN 1..40 LOOP CREATE TEMP TABLE $0 (id serial PRIMARY KEY, note text "
      "UNIQUE); DROP TABLE $0; END LOOP; END$$d$$"};
  std::string table;
  if (const std::optional<v1::Table> global = draft.PickDefinition()) {
    table = global->name();
    const Dialect& dialect = *draft.dialect();
    changes.emplace_back("COMMENT ON TABLE $1 IS '$0'");
    if (dialect.Allows("index-while-used") && HoldsRows(*global))
      changes.emplace_back("CREATE INDEX ON $1 (id)");
    if (dialect.Allows("alter-while-used") && global->parent().empty()) {
      changes.emplace_back("ALTER TABLE $1 ADD IF NOT EXISTS $0 int");
    }
  }
  const std::string_view sql = dice::Among(changes);
  v1::Part part = MakePart("shared-change", absl::Substitute(sql, draft.NewName("n"), table));
  if (!table.empty()) *part.add_effects() = effect::Define(draft.NewName("n"), {table});
  draft.Append(part);
}

void Race(Draft& draft) {
  const int first = draft.connection();
  if (draft.OpenConnections() != std::vector{first} || !draft.HasRoom(2) ||
      draft.world().relations().size() > 30)
    return;
  const int second = draft.NewConnection();
  const int changer = draft.NewConnection();
  draft.SwitchTo(second);
  for (int tables = 0; tables < 3; ++tables) {
    AppendByName(draft, draft.dialect() != nullptr && tables > 0 ? "first-use" : "create-table");
  }
  draft.set_racing(true);
  for (int rounds = dice::Between(3, 8); rounds > 0; --rounds) {
    for (const int connection : {first, second}) {
      draft.SwitchTo(connection);
      CommitTurn(draft);
    }
    draft.SwitchTo(changer);
    ChangeSharedObject(draft);
  }
  draft.set_racing(false);
  for (const int connection : {changer, second}) {
    draft.SwitchTo(connection);
    draft.Append(MakeStep({}, v1::Step::FORM_DISCONNECT));
  }
  draft.SwitchTo(first);
}

}  // namespace

std::vector<StepKind> RaceSteps() {
  return {{.name = "race", .weight = 8, .percent_on = 8, .append = Race},
          {.name = "shared-change"}};
}

}  // namespace pgresidue
