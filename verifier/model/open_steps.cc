// Open steps: those that may succeed or fail. The model keeps what holds either way, so a
// prediction needs no server.

#include "absl/algorithm/container.h"
#include "verifier/model/interpreter.h"

namespace pgresidue {
namespace {

template <class Holds>
bool HasControl(const v1::Step& step, Holds holds) {
  return absl::c_any_of(step.parts(), [&](const v1::Part& part) {
    return absl::c_any_of(part.effects(), [&](const v1::Effect& effect) {
      return effect.has_control() && holds(effect.control());
    });
  });
}

bool IsByClient(const v1::Control& control) { return !control.procedural(); }
bool IsPlainCommit(const v1::Control& control) {
  return control.command() == v1::Control::COMMAND_COMMIT && !control.chain();
}

}  // namespace

bool Model::Interpreter::AllowFailure(Session before) {
  const bool ends_block = StandsAlone() && HasControl(step_, IsByClient);
  if (failed() || before.state == State::kAborted || step_.concurrent()) return false;
  if (HasControl(step_, IsByClient) && !(ends_block && HasControl(step_, IsPlainCommit)))
    return false;
  for (const v1::Part& part : step_.parts()) {
    for (const v1::Effect& effect : part.effects()) {
      if (IsGlobal(effect.create_table()) || (effect.has_drop() && step_.group() != 0))
        return false;
    }
  }
  expectation_.may_fail.assign(step_.may_fail().begin(), step_.may_fail().end());
  if (before.damaged) expectation_.observations.clear();

  // What it may not have done checks no commit and resets no storage.
  expectation_.commits_checked = expectation_.global_commits_checked = 0;
  expectation_.local_deletions_observed = expectation_.global_deletions_observed = 0;
  session_.unchecked_commits = before.unchecked_commits;
  session_.global_unchecked_commits = before.global_unchecked_commits;
  session_.just_emptied.clear();
  session_.dirty.merge(before.dirty);
  session_.dirty.insert(written_.begin(), written_.end());

  if (session_.state == State::kIdle) {
    session_.damaged |= !step_.disturbance().empty();
    // A procedure may have committed any part of its work.
    for (const std::string& name : written_) {
      if (world().Exists(name) && !DeletesRows(*world().Find(name))) world().Forget(name);
    }
    return world().Merge((ends_block ? before.at_begin : before.now).world);
  }
  session_.used_temporary = before.used_temporary;
  session_.bars_prepare = before.bars_prepare;
  if (!step_.guarded()) {
    session_.may_be_aborted = true;
    return true;
  }
  return session_.now.add_at_commit.size() == before.now.add_at_commit.size() &&
         session_.now.fail_at_commit.has_value() == before.now.fail_at_commit.has_value() &&
         world().Merge(before.now.world);
}

}  // namespace pgresidue
