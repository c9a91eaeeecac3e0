#include "verifier/model/model.h"

#include "absl/algorithm/container.h"
#include "verifier/model/interpreter.h"
#include "verifier/model/loops.h"

namespace pgresidue {

std::optional<Expectation> Model::Interpreter::Run() {
  expectation_.armed = std::exchange(session_.armed, false);
  if (expectation_.armed && step_.disturbance().empty()) return std::nullopt;
  std::optional<Session> before;
  if (IsOpen()) before = session_;
  unpredictable_ = session_.may_be_aborted;
  if (!ApplyAll() || (before ? !AllowFailure(*std::move(before)) : unpredictable_))
    return std::nullopt;
  if (failed()) expectation_.observations.clear();
  return std::move(expectation_);
}

bool Model::Interpreter::ApplyAll() {
  bool valid = !step_.parts().empty();
  for (; valid && part_ < step_.parts_size(); ++part_) {
    round_ = step_.parts(part_).loop().first();
    ForEachRound(step_.parts(part_), [&](const v1::Part& part) {
      valid = valid && ApplyPart(part);
      ++round_;
    });
  }
  for (const v1::Place& place : step_.places()) valid = valid && Enclose(place);
  if (!valid || (links_changed_ && !world().ForeignKeysAllowCommit())) return false;
  return session_.state != State::kImplicit || Commit();
}

bool Model::Interpreter::Enclose(const v1::Place& place) {
  // Places create functions, and run their statement where it cannot end the transaction.
  if (failed() || session_.read_only || !CanBeEnclosed(step_)) return false;
  if (place.sqlstate().empty()) return true;
  v1::Failure failure;
  failure.set_sqlstate(place.sqlstate());
  return Fail(failure);
}

bool Model::Interpreter::ApplyPart(const v1::Part& part) {
  if (failed()) return false;
  if (session_.state == State::kAborted) return ApplyAborted(part);
  if (session_.state == State::kIdle) Begin(State::kImplicit);
  return absl::c_all_of(part.effects(),
                        [&](const v1::Effect& effect) { return !failed() && Apply(effect); });
}

bool Model::Interpreter::ApplyAborted(const v1::Part& part) {
  if (part.effects().empty()) return false;
  const v1::Effect& first = part.effects(0);
  if (first.need().condition() == v1::Need::CONDITION_ABORTED) {
    expectation_.sqlstate = "25P02";
    return true;
  }
  const v1::Control::Command command = first.control().command();
  return part.effects_size() == 1 && !first.control().procedural() &&
         (command == v1::Control::COMMAND_COMMIT || command == v1::Control::COMMAND_ROLLBACK ||
          command == v1::Control::COMMAND_ROLLBACK_TO) &&
         Control(first.control());
}

bool Model::Interpreter::Apply(const v1::Effect& effect) {
  switch (effect.kind_case()) {
    case v1::Effect::kCreateTable:
      return CreateTable(effect.create_table());
    case v1::Effect::kCreateObject:
      world().CreateObject(effect.create_object());
      return absl::c_all_of(effect.create_object().depends_on(), [&](const std::string& name) {
        return world().Exists(name) || model_.globals_.Exists(name);
      });
    case v1::Effect::kDrop:
      return Drop(effect.drop());
    case v1::Effect::kLink:
      links_changed_ = true;
      return MayAlter() && !model_.globals_.Exists(effect.link().table()) &&
             world().Link(effect.link());
    case v1::Effect::kNeed:
      return Holds(effect.need());
    case v1::Effect::kAdd:
      if (!effect.add().at_commit()) return Add(effect.add());
      session_.now.add_at_commit.push_back(effect.add());
      session_.pending = true;
      return MayWrite(Use(effect.add().table()));
    case v1::Effect::kRemove:
      if (!Write(effect.remove().table())) return false;
      return world().Find(effect.remove().table())->opaque() || world().Remove(effect.remove());
    case v1::Effect::kForget:
      return Forget(effect.forget());
    case v1::Effect::kRepair:
      session_.damaged = false;
      session_.used_temporary = true;
      return session_.state == State::kImplicit && !IsOpen();
    case v1::Effect::kArm:
      session_.armed = true;
      return true;
    case v1::Effect::kRead:
      return Read(effect.read());
    case v1::Effect::kMeasure:
      return Measure(effect.measure());
    case v1::Effect::kAssertEmpty:
      return Access(effect.assert_empty()) != nullptr && CreditCommits(effect.assert_empty()) &&
             world().Knows(effect.assert_empty(), /*descendants=*/true) &&
             world().Rows(effect.assert_empty(), /*descendants=*/true).empty();
    case v1::Effect::kControl:
      return Control(effect.control());
    case v1::Effect::kFail:
      return Fail(effect.fail());
    case v1::Effect::kPend:
      session_.pending = true;
      return true;
    case v1::Effect::kMayWarn:
      expectation_.may_warn = true;
      return true;
    case v1::Effect::KIND_NOT_SET:
      break;
  }
  return false;
}

std::optional<Expectation> Model::Apply(const v1::Step& step) {
  std::optional<Expectation> expectation;
  if (step.form() == v1::Step::FORM_DISCONNECT) {
    if (!step.concurrent() && sessions_.erase(step.connection()) != 0) expectation.emplace();
    closed_.insert(step.connection());
    if (step.restart() && !sessions_.empty()) expectation.reset();
  } else if (!closed_.contains(step.connection())) {
    expectation = Interpreter(*this, step).Run();
  }
  ++steps_;
  return expectation;
}

const Session& Model::session(int connection) const {
  static const Session* const unopened = new Session;
  const auto found = sessions_.find(connection);
  return found == sessions_.end() ? *unopened : found->second;
}

bool CanBeEnclosed(const v1::Step& step) {
  const auto fits = [](const v1::Effect& effect) {
    if (effect.has_create_table()) return IsLocal(effect.create_table());
    if (effect.has_need()) return effect.need().condition() != v1::Need::CONDITION_NO_BLOCK;
    return effect.has_create_object() || effect.has_drop() || effect.has_add() ||
           effect.has_remove() || effect.has_link() || effect.has_forget();
  };
  return step.form() == v1::Step::FORM_QUERY &&
         absl::c_all_of(step.parts(), [&](const v1::Part& part) {
           return !part.has_loop() && part.copy_data().empty() && !part.effects().empty() &&
                  absl::c_all_of(part.effects(), fits);
         });
}

std::optional<Prediction> Predict(const v1::Scenario& scenario) {
  Model model;
  Prediction prediction;
  for (const v1::Step& step : scenario.steps()) {
    std::optional<Expectation> expectation = model.Apply(step);
    if (!expectation) return std::nullopt;
    prediction.steps.push_back(*std::move(expectation));
  }
  prediction.fates = model.fates();
  return prediction;
}

}  // namespace pgresidue
