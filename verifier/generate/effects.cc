// The `does` lines of templates.

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "verifier/generate/slots.h"

namespace pgresidue {

v1::Effect Slots::Effect(const Words& words) {
  using Control = v1::Control;
  const std::string& verb = words.at(0);
  const auto name = [&](size_t at) { return at < words.size() ? Text(words[at]) : ""; };
  const auto tags = [&] { return Tags(words.at(2)); };
  if (verb == "add") return effect::Add(name(1), tags().first(), tags().count());
  if (verb == "add-at-commit") return effect::AddAtCommit(name(1), tags().first());
  if (verb == "touch") return effect::Add(name(1), 0, 0);
  if (verb == "remove") return effect::Remove(name(1), tags().first());
  if (verb == "clear") return effect::RemoveAll(name(1));
  if (verb == "forget") return effect::Forget(name(1));
  if (verb == "has-row") return effect::HasRow(name(1), tags().first());
  if (verb == "exists") return effect::Exists(name(1));
  if (verb == "create") return effect::Create(Table(words.at(1)));
  if (verb == "define") return effect::Define(name(1), {name(2)});
  if (verb == "drop") return effect::Drop(name(1));
  if (verb == "detach") return effect::Link(name(1), name(2), false, /*remove=*/true);
  if (verb == "unreference") return effect::Link(name(1), name(2), true, /*remove=*/true);
  if (verb == "begin") return effect::Control(Control::COMMAND_BEGIN);
  if (verb == "commit") return effect::Control(Control::COMMAND_COMMIT);
  if (verb == "inner-commit") return effect::Procedural(Control::COMMAND_COMMIT);
  if (verb == "discard") return effect::Control(Control::COMMAND_DISCARD);
  if (verb == "fail") return effect::Fail(words.at(1));
  if (verb == "fail-at-commit") return effect::FailAtCommit(words.at(1));
  if (verb == "defect") return effect::MayFail(words.at(1));
  if (verb == "warn") return effect::MayWarn();
  if (verb == "arm") return effect::Arm();
  if (verb == "alters") {
    // Changing a global table's definition is no use of the table.
    return builder_->world().Exists(name(1)) ? effect::Need(v1::Need::CONDITION_ALTERABLE, name(1))
                                             : effect::Define(builder_->NewName("n"), {name(1)});
  }
  v1::Effect effect;
  if (verb == "need") {
    v1::Need::Condition condition{};
    CHECK(v1::Need::Condition_Parse(
        "CONDITION_" + absl::AsciiStrToUpper(absl::StrReplaceAll(words.at(1), {{"-", "_"}})),
        &condition))
        << "there is no need " << words[1];
    effect = effect::Need(condition, name(2), name(3));
  } else if (verb == "read" || verb == "read-own") {
    effect = effect::Read(name(1));
    effect.mutable_read()->set_descendants(verb == "read");
  } else if (verb == "is-empty") {
    effect.set_assert_empty(name(1));
  } else if (verb == "begin-read-only") {
    effect.mutable_control()->set_read_only(true);
  } else if (verb == "defer") {
    effect = effect::FailAtCommit("");
    effect.mutable_fail()->set_optional(true);
  } else {
    CHECK(verb == "pend") << "there is no effect " << verb;
    effect.set_pend(true);
  }
  return effect;
}

std::vector<v1::Effect> Slots::Effects(std::string_view line) {
  std::vector<v1::Effect> effects;
  for (const std::string_view each : absl::StrSplit(line, ',', absl::SkipWhitespace())) {
    v1::Effect& effect = effects.emplace_back(Effect(absl::StrSplit(each, ' ', absl::SkipEmpty())));
    if (effect.has_create_object() && effect.create_object().depends_on(0).empty())
      effect.mutable_create_object()->clear_depends_on();
  }
  return effects;
}

}  // namespace pgresidue
