// Sessions that run at once: two write, commit and check, while a third changes what they share.

#include "verifier/generate/builder.h"
#include "verifier/generate/instantiate.h"
#include "verifier/generate/reads.h"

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
    Instantiate(builder, *FindKind("shared-change"));
  }
  builder.set_racing(false);
  for (const int connection : {changer, second}) {
    builder.SwitchTo(connection);
    builder.Append(MakeStep({}, v1::Step::FORM_DISCONNECT));
  }
  builder.SwitchTo(first);
}

}  // namespace

Makers RaceMakers() { return {{"race", Race}}; }

}  // namespace pgresidue
