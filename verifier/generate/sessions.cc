// Several connections, and settings that change in mid-session.

#include "verifier/generate/sessions.h"

#include "base/text.h"
#include "profiles/profile.h"
#include "verifier/generate/arrangements.h"
#include "verifier/generate/reads.h"

namespace pgresidue {
namespace {

// The connection that is left may be in the middle of a transaction.
void SwitchConnection(Builder& builder) {
  const std::vector<int> open = builder.OpenConnections();
  if (open.empty()) return;
  const bool room = std::ssize(open) < builder.space().max_connections;
  builder.SwitchTo(room && (open.size() == 1 || dice::Percent(20)) ? builder.NewConnection()
                                                                   : dice::Among(open));
}

// It does nothing on a server that lacks the setting, so the baseline can run the same scenario.
// No value means the default.
std::string SetIfPresent(std::string_view name, std::optional<std::string_view> value, bool local) {
  return absl::Substitute(
      "SELECT set_config($0, $1, $2) WHERE current_setting($0, true) IS NOT NULL", SqlLiteral(name),
      value ? SqlLiteral(*value) : "NULL", local);
}

void Set(Builder& builder, const std::string& name, const std::string& value) {
  const bool local = !builder.Idle() && dice::Percent(50);
  builder.Append(MakePart("setting", SetIfPresent(name, value, local), {effect::Define(name)}));
}

// Mostly it changes again after a write, which the server must not then forget.
void VarySetting(Builder& builder) {
  if (builder.space().varied_settings.empty()) return;
  const auto& [name, values] = dice::Among(builder.space().varied_settings);
  const std::string first = dice::Among(values);
  Set(builder, name, first);
  std::vector<std::string> others(values.begin(), values.end());
  std::erase(others, first);
  if (!others.empty() && dice::Percent(70) && builder.AppendWriteInBlock())
    Set(builder, name, dice::Among(others));
}

}  // namespace

void VaryEachSetting(Builder& builder) {
  if (!builder.space().kinds.contains("setting")) return;
  for (const auto& [name, values] : builder.space().varied_settings) {
    // Each value is in force at one write, and the next value at its commit.
    std::vector<std::string> order;
    for (const std::string& value : values)
      order.insert(order.begin() + dice::Between(0, static_cast<int>(order.size())), value);
    constexpr size_t kMostValues = 5;
    order.resize(std::min(order.size(), kMostValues));
    const auto set = [&](std::optional<std::string_view> value) {
      builder.Append(
          MakePart("setting", SetIfPresent(name, value, /*local=*/false), {effect::Define(name)}));
    };
    if (!order.empty()) set(order.back());
    for (const std::string& value : order) {
      WriteEachEmptied(builder, 75);
      set(value);
      if (builder.Append(plain::Control(v1::Control::COMMAND_COMMIT)))
        AppendCheck(builder, /*everything=*/false);
      builder.Settle();
    }
    // It may have switched off what the next setting governs.
    set(std::nullopt);
  }
}

void StartTraces(Builder& builder) {
  for (const Profile::Trace* trace : PartsOf(&Profile::trace)) {
    if (!builder.On(trace->step_kind)) continue;
    builder.Append(MakePart(trace->step_kind, SetIfPresent(trace->setting, "on", false)));
  }
}

Makers SessionMakers() {
  return {{"second-connection", SwitchConnection}, {"setting", VarySetting}};
}

}  // namespace pgresidue
