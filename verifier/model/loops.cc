#include "verifier/model/loops.h"

#include <string>

#include "absl/strings/str_replace.h"

namespace pgresidue {

std::string InRound(std::string_view text, int number) {
  return absl::StrReplaceAll(text, {{kLoopVariable, std::to_string(number)}});
}

v1::Part Round(const v1::Part& part, int number) {
  const auto fill = [&](std::string* text) { *text = InRound(*text, number); };
  v1::Part round = part;
  round.clear_loop();
  fill(round.mutable_sql());
  for (v1::Effect& effect : *round.mutable_effects()) {
    if (effect.has_create_table()) fill(effect.mutable_create_table()->mutable_name());
    if (effect.has_drop()) fill(effect.mutable_drop());
    if (effect.has_need()) fill(effect.mutable_need()->mutable_name());
    if (effect.has_add()) fill(effect.mutable_add()->mutable_table());
    if (effect.has_remove()) fill(effect.mutable_remove()->mutable_table());
    if (effect.has_read()) fill(effect.mutable_read()->mutable_table());
    if (effect.has_measure()) fill(effect.mutable_measure()->mutable_table());
  }
  return round;
}

}  // namespace pgresidue
