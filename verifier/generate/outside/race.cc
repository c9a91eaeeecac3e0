// Sessions that run at once: two write, commit and look, while a third changes what they share.

#include "verifier/generate/builder.h"
#include "verifier/generate/statements/reads.h"

namespace pgresidue {
namespace {

void CommitTurn(Builder& builder) {
  builder.Append(plain::Control(v1::Control::COMMAND_BEGIN));
  for (int writes = dice::Between(1, 3); writes > 0; --writes) {
    if (const auto write = builder.SomeWrite(/*alone=*/false)) builder.Append(*write);
  }
  builder.Append(plain::Control(dice::Percent(85) ? v1::Control::COMMAND_COMMIT
                                                  : v1::Control::COMMAND_ROLLBACK));
  AppendCheck(builder, /*everything=*/false);
}

// Each makes the other sessions rebuild cached entries, and can be run again.
void ChangeSharedObject(Builder& builder) {
  // In each, $0 is an unused name and $1 a global table.
  std::vector<std::string_view> changes = {
      "CREATE TEMP TABLE $0 (id int PRIMARY KEY); DROP TABLE $0",
      // So many invalidations overflow their queue, which resets every cache of a session.
      "DO $$d$$BEGIN FOR i IN 1..40 LOOP CREATE TEMP TABLE $0 (id serial PRIMARY KEY, note text "
      "UNIQUE); DROP TABLE $0; END LOOP; END$$d$$"};
  std::string table;
  if (const std::optional<v1::Table> global = builder.PickDefinition()) {
    table = global->name();
    const Dialect& dialect = *builder.dialect();
    changes.emplace_back("COMMENT ON TABLE $1 IS '$0'");
    if (dialect.Allows("index-while-used") && HoldsRows(*global))
      changes.emplace_back("CREATE INDEX ON $1 (id)");
    if (dialect.Allows("alter-while-used") && global->parent().empty()) {
      changes.emplace_back("ALTER TABLE $1 ADD IF NOT EXISTS $0 int");
    }
  }
  const std::string_view sql = dice::Among(changes);
  v1::Part part = MakePart("shared-change", absl::Substitute(sql, builder.NewName("n"), table));
  if (!table.empty()) *part.add_effects() = effect::Define(builder.NewName("n"), {table});
  builder.Append(part);
}

void Race(Builder& builder) {
  const int first = builder.connection();
  if (builder.OpenConnections() != std::vector{first} || !builder.HasRoom(2) ||
      builder.world().relations().size() > 30)
    return;
  const int second = builder.NewConnection();
  const int changer = builder.NewConnection();
  builder.SwitchTo(second);
  for (int tables = 0; tables < 3; ++tables) {
    AppendByName(builder,
                 builder.dialect() != nullptr && tables > 0 ? "first-use" : "create-table");
  }
  builder.set_racing(true);
  for (int rounds = dice::Between(3, 8); rounds > 0; --rounds) {
    for (const int connection : {first, second}) {
      builder.SwitchTo(connection);
      CommitTurn(builder);
    }
    builder.SwitchTo(changer);
    ChangeSharedObject(builder);
  }
  builder.set_racing(false);
  for (const int connection : {changer, second}) {
    builder.SwitchTo(connection);
    builder.Append(MakeStep({}, v1::Step::FORM_DISCONNECT));
  }
  builder.SwitchTo(first);
}

}  // namespace

std::vector<StepKind> RaceSteps() {
  return {{.name = "race", .weight = 8, .percent_on = 8, .append = Race},
          {.name = "shared-change"}};
}

}  // namespace pgresidue
