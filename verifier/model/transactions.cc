// Transactions and savepoints, and what their ends do.

#include "absl/algorithm/container.h"
#include "verifier/model/interpreter.h"

namespace pgresidue {

bool Model::Interpreter::Fail(const v1::Failure& failure) {
  if (failure.at_commit() && failure.optional()) {
    session_.commits_may_fail = session_.pending = true;
    return true;
  }
  if (failure.at_commit()) {
    // With two, the order of the server's queues would decide.
    if (session_.now.fail_at_commit) return false;
    session_.now.fail_at_commit = failure;
    session_.pending = true;
    return true;
  }
  expectation_.sqlstate = failure.sqlstate();
  expectation_.may_succeed = failure.optional();
  if (session_.state == State::kImplicit) {
    Rollback();
  } else {
    session_.state = State::kAborted;
  }
  return true;
}

bool Model::Interpreter::Control(const v1::Control& control) {
  const bool in_block = session_.state == State::kBlock || session_.state == State::kAborted;
  if (step_.form() == v1::Step::FORM_BLOCK && !control.procedural()) return false;
  switch (control.command()) {
    case v1::Control::COMMAND_BEGIN:
      session_.state = State::kBlock;
      session_.read_only = control.read_only();
      return !in_block && part_ == 0;
    case v1::Control::COMMAND_COMMIT:
    case v1::Control::COMMAND_ROLLBACK:
      return in_block != control.procedural() && End(control);
    case v1::Control::COMMAND_SAVEPOINT:
      session_.savepoints.push_back({control.savepoint(), session_.now});
      return in_block || control.procedural();
    case v1::Control::COMMAND_RELEASE:
    case v1::Control::COMMAND_ROLLBACK_TO:
      return Unwind(control);
    case v1::Control::COMMAND_DISCARD:
      return Discard();
    default:
      return false;
  }
}

bool Model::Interpreter::End(const v1::Control& control) {
  if (control.procedural() && step_.form() != v1::Step::FORM_BLOCK && !StandsAlone()) return false;
  const bool read_only = session_.read_only;
  if (control.command() == v1::Control::COMMAND_ROLLBACK && !control.procedural() && StandsAlone())
    unpredictable_ = false;
  if (control.command() == v1::Control::COMMAND_ROLLBACK || session_.state == State::kAborted) {
    Rollback();
  } else if (!Commit()) {
    return false;
  }
  if (failed() || !(control.chain() || control.procedural())) return true;
  Begin(control.procedural() ? State::kImplicit : State::kBlock);
  session_.read_only = read_only;
  return true;
}

bool Model::Interpreter::Unwind(const v1::Control& control) {
  std::vector<Session::Savepoint>& stack = session_.savepoints;
  while (!stack.empty() && stack.back().name != control.savepoint()) stack.pop_back();
  if (stack.empty()) return false;
  if (control.command() == v1::Control::COMMAND_RELEASE) {
    stack.pop_back();
    return true;
  }
  if (!control.procedural() && StandsAlone()) unpredictable_ = session_.may_be_aborted = false;
  session_.now = stack.back().snapshot;
  if (session_.state == State::kAborted) session_.state = State::kBlock;
  return true;
}

bool Model::Interpreter::Discard() {
  // Implementations of global tables disagree about what DISCARD does to their rows.
  const bool global_rows = absl::c_any_of(world().relations(), [](const auto& entry) {
    return IsGlobal(*entry.second.table) && !entry.second.rows.empty();
  });
  world().Discard();
  return MayAlter() && !global_rows;
}

void Model::Interpreter::Begin(State state) {
  session_.state = state;
  session_.at_begin = session_.now;
}

void Model::Interpreter::Rollback() {
  session_.now = std::move(session_.at_begin);
  Finish();
}

bool Model::Interpreter::Commit() {
  unpredictable_ |= (session_.wrote_opaque && session_.commits_may_fail) ||
                    (session_.damaged && session_.pending);
  if (const std::optional<v1::Failure> failure = session_.now.fail_at_commit) {
    // Code that ran before the failure may have left dead rows.
    for (const v1::Rows& rows : session_.now.add_at_commit) session_.dirty.insert(rows.table());
    expectation_.sqlstate = failure->sqlstate();
    Rollback();
    return true;
  }
  for (const v1::Rows& rows : std::exchange(session_.now.add_at_commit, {})) {
    if (!Add(rows)) return false;
  }
  if (links_changed_ && !world().ForeignKeysAllowCommit()) return false;
  RunOnCommitActions();
  expectation_.committed = true;
  session_.now.written.clear();
  Finish();
  return true;
}

void Model::Interpreter::RunOnCommitActions() {
  session_.just_emptied.clear();
  int listed = 0;
  std::vector<std::string> to_drop;
  for (const auto& [name, relation] : world().relations()) {
    if (relation.table->on_commit() == v1::Table::ON_COMMIT_DROP) to_drop.push_back(name);
    if (!DeletesRows(*relation.table)) continue;
    ++listed;
    if (relation.rows.empty() && relation.known) continue;
    for (const int tag : relation.rows) {
      std::optional<int>& step = model_.fates_[tag].deleted_by_step;
      step = step.value_or(model_.steps_);
    }
    if (relation.known) session_.just_emptied.insert(name);
    v1::Rows all;
    all.set_table(name);
    world().Remove(all);
  }
  for (const std::string& name : to_drop) world().Drop(name);
  if (!session_.used_temporary || listed == 0 || session_.damaged) return;

  ++session_.unchecked_commits;
  if (session_.used_global) ++session_.global_unchecked_commits;
  expectation_.tables_listed = std::max(expectation_.tables_listed, listed);
  expectation_.tables_touched =
      std::max<int>(expectation_.tables_touched, session_.now.written.size());
  session_.reclaimed.merge(session_.dirty);
  session_.dirty.clear();
  for (const std::string& name : session_.now.written) session_.reclaimed.erase(name);
}

void Model::Interpreter::Finish() {
  session_.state = State::kIdle;
  session_.at_begin = {};
  session_.savepoints.clear();
  session_.read_only = session_.pending = session_.used_temporary = false;
  session_.used_global = session_.bars_prepare = false;
  session_.wrote_opaque = session_.may_be_aborted = false;
}

}  // namespace pgresidue
