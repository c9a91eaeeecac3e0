#include "verifier/model/model.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "verifier/model/loops.h"

namespace pgresidue {

using State = Session::State;

// Applies the effects of one step. Every method that returns bool says whether the step is valid.
class Model::Interpreter {
 public:
  Interpreter(Model& model, const v1::Step& step)
      : model_(model), step_(step), session_(model.sessions_[step.connection()]) {}

  std::optional<Expectation> Run() {
    bool valid = !step_.parts().empty();
    for (; valid && part_ < step_.parts_size(); ++part_) {
      round_ = step_.parts(part_).loop().first();
      ForEachRound(step_.parts(part_), [&](const v1::Part& part) {
        valid = valid && ApplyPart(part);
        ++round_;
      });
    }
    if (!valid || (links_changed_ && !world().ForeignKeysAllowCommit())) return std::nullopt;
    if (session_.state == State::kImplicit && !Commit()) return std::nullopt;
    if (failed()) expectation_.observations.clear();
    return std::move(expectation_);
  }

 private:
  World& world() { return session_.now.world; }
  bool failed() const { return !expectation_.sqlstate.empty(); }
  bool StandsAlone() const { return step_.parts_size() == 1 && !step_.parts(0).has_loop(); }
  bool MayAlter() const { return !session_.read_only && !session_.pending; }

  bool ApplyPart(const v1::Part& part) {
    if (failed()) return false;
    if (session_.state == State::kAborted) return ApplyAborted(part);
    if (session_.state == State::kIdle) Begin(State::kImplicit);
    return absl::c_all_of(part.effects(),
                          [&](const v1::Effect& effect) { return !failed() && Apply(effect); });
  }

  // A failed block accepts only the commands that end it or roll part of it back.
  bool ApplyAborted(const v1::Part& part) {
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

  bool Apply(const v1::Effect& effect) {
    switch (effect.kind_case()) {
      case v1::Effect::kCreateTable:
        return CreateTable(effect.create_table());
      case v1::Effect::kCreateObject:
        world().CreateObject(effect.create_object());
        return absl::c_all_of(effect.create_object().depends_on(), [&](const std::string& name) {
          return world().Exists(name) || model_.globals_.Exists(name);
        });
      case v1::Effect::kDrop:
        if (!world().Exists(effect.drop()) || model_.globals_.Exists(effect.drop())) return false;
        world().Drop(effect.drop());
        return true;
      case v1::Effect::kLink:
        links_changed_ = true;
        return MayAlter() && world().Link(effect.link());
      case v1::Effect::kNeed:
        return Holds(effect.need());
      case v1::Effect::kAdd:
        if (!effect.add().at_commit()) return Add(effect.add());
        session_.now.add_at_commit.push_back(effect.add());
        session_.pending = true;
        return MayWrite(Use(effect.add().table()));
      case v1::Effect::kRemove:
        return Write(effect.remove().table()) && world().Remove(effect.remove());
      case v1::Effect::kRead:
        return Read(effect.read());
      case v1::Effect::kMeasure:
        return Measure(effect.measure());
      case v1::Effect::kAssertEmpty:
        return Access(effect.assert_empty()) != nullptr && Look(effect.assert_empty()) &&
               world().Rows(effect.assert_empty(), /*descendants=*/true).empty();
      case v1::Effect::kControl:
        return Control(effect.control());
      case v1::Effect::kFail:
        return Fail(effect.fail());
      case v1::Effect::kPend:
        session_.pending = true;
        return true;
      case v1::Effect::KIND_NOT_SET:
        break;
    }
    return false;
  }

  // Finds a table. A global one joins the session at its first use.
  const v1::Table* Use(const std::string& name) {
    const v1::Table* global = model_.globals_.Find(name);
    if (global != nullptr && !world().Exists(name)) {
      world().CreateTable(*global);
      expectation_.first_uses.push_back(part_);
    }
    return world().Find(name);
  }

  // The same, for SQL that is certain to open the table.
  const v1::Table* Access(const std::string& name) {
    const v1::Table* table = Use(name);
    session_.used_temporary |= table != nullptr && IsTemporary(*table);
    return table;
  }

  bool MayWrite(const v1::Table* table) const {
    return table != nullptr && (IsTemporary(*table) || !session_.read_only);
  }

  bool Write(const std::string& name) {
    session_.pending |= session_.has_deferred_checks;
    return MayWrite(Access(name));
  }

  bool Add(const v1::Rows& rows) {
    if (!Write(rows.table()) || !world().Add(rows)) return false;
    if (DeletesRows(*world().Find(rows.table()))) {
      session_.dirty.insert(rows.table());
      session_.now.written.insert(rows.table());
    }
    for (int i = 0; i < rows.tags().count(); ++i) {
      model_.fates_[rows.tags().first() + i].connection = step_.connection();
    }
    return true;
  }

  bool CreateTable(const v1::Table& table) {
    if (IsGlobal(table)) {
      return session_.state == State::kImplicit && step_.parts_size() == 1 &&
             model_.globals_.CreateTable(table);
    }
    const bool links = !table.parent().empty() || !table.references().empty();
    if (table.scope() == v1::Table::SCOPE_CURSOR) {
      if (Access(table.rows_of()) == nullptr) return false;
      session_.pending = true;
    } else if (session_.read_only || (links && session_.pending)) {
      return false;
    }
    links_changed_ |= links;
    session_.has_deferred_checks |= table.deferred_checks();
    session_.created.insert(table.name());
    return world().CreateTable(table);
  }

  bool Holds(const v1::Need& need) {
    const v1::Table* table = Use(need.name());
    switch (need.condition()) {
      case v1::Need::CONDITION_UNSPECIFIED:
        return world().Exists(need.name());
      case v1::Need::CONDITION_ALTERABLE:
        return world().Exists(need.name()) && MayAlter();
      case v1::Need::CONDITION_UNREFERENCED:
        return table != nullptr && !world().IsReferenced(need.name());
      case v1::Need::CONDITION_KEY:
        return table != nullptr && table->key();
      case v1::Need::CONDITION_TOAST:
        return table != nullptr && table->toast();
      case v1::Need::CONDITION_DELETE_ROWS:
        return table != nullptr && DeletesRows(*table);
      case v1::Need::CONDITION_ROW:
        return table != nullptr &&
               absl::c_binary_search(world().relations().at(need.name()).rows, need.tag());
      case v1::Need::CONDITION_DESCENDANT:
        return world().Descends(need.name(), need.other());
      case v1::Need::CONDITION_REFERENCES:
        return table != nullptr && absl::c_linear_search(table->references(), need.other());
      case v1::Need::CONDITION_NO_BLOCK:
        return session_.state == State::kImplicit && StandsAlone() &&
               step_.form() != v1::Step::FORM_BLOCK;
      case v1::Need::CONDITION_WRITABLE:
        return !session_.read_only;
      case v1::Need::CONDITION_TEMPORARY_USED:
        return session_.used_temporary;
      case v1::Need::CONDITION_GONE:
        return table == nullptr && session_.created.contains(need.name());
      default:
        return false;
    }
  }

  // Credits the commits that reading this table checks. Always true.
  bool Look(const std::string& name) {
    // A held cursor returns a copy from before the commit.
    if (world().Find(name)->scope() == v1::Table::SCOPE_CURSOR) return true;
    expectation_.commits_checked += std::exchange(session_.commits_since_look, 0);
    if (session_.just_emptied.erase(name) != 0) {
      ++(IsGlobal(*world().Find(name)) ? expectation_.global_deletions_observed
                                       : expectation_.local_deletions_observed);
    }
    return true;
  }

  // Null unless the table exists and the step can return a result for it.
  Observation* Observe(const std::string& name) {
    const v1::Table* table = Access(name);
    if (table == nullptr || step_.form() == v1::Step::FORM_BLOCK) return nullptr;
    if (step_.form() != v1::Step::FORM_LOOK && !StandsAlone()) return nullptr;
    return &expectation_.observations.emplace_back(
        Observation{.table = name, .global = IsGlobal(*table), .part = part_, .round = round_});
  }

  bool Read(const v1::Read& read) {
    Observation* observation = Observe(read.table());
    if (observation == nullptr) return false;
    observation->rows = world().Rows(read.table(), read.descendants());
    return Look(read.table());
  }

  bool Measure(const v1::Measure& measure) {
    Observation* observation = Observe(measure.table());
    if (observation == nullptr) return false;
    observation->measure = measure;
    observation->rolled_back_rows = session_.reclaimed.contains(measure.table());
    return DeletesRows(*world().Find(measure.table())) && !session_.dirty.contains(measure.table());
  }

  bool Fail(const v1::Failure& failure) {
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

  bool Control(const v1::Control& control) {
    const bool in_block = session_.state == State::kBlock || session_.state == State::kAborted;
    if (step_.form() == v1::Step::FORM_BLOCK && !control.procedural()) return false;
    switch (control.command()) {
      case v1::Control::COMMAND_UNSPECIFIED:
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

  bool End(const v1::Control& control) {
    if (control.procedural() && step_.form() != v1::Step::FORM_BLOCK && !StandsAlone())
      return false;
    const bool read_only = session_.read_only;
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

  bool Unwind(const v1::Control& control) {
    std::vector<Session::Savepoint>& stack = session_.savepoints;
    while (!stack.empty() && stack.back().name != control.savepoint()) stack.pop_back();
    if (stack.empty()) return false;
    if (control.command() == v1::Control::COMMAND_RELEASE) {
      stack.pop_back();
      return true;
    }
    session_.now = stack.back().snapshot;
    if (session_.state == State::kAborted) session_.state = State::kBlock;
    return true;
  }

  bool Discard() {
    // Implementations of global tables disagree about what DISCARD does to their rows.
    const bool global_rows = absl::c_any_of(world().relations(), [](const auto& entry) {
      return IsGlobal(*entry.second.table) && !entry.second.rows.empty();
    });
    world().Discard();
    return MayAlter() && !global_rows;
  }

  void Begin(State state) {
    session_.state = state;
    session_.at_begin = session_.now;
  }

  void Rollback() {
    session_.now = std::move(session_.at_begin);
    Finish();
  }

  bool Commit() {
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

  void RunOnCommitActions() {
    session_.just_emptied.clear();
    int listed = 0;
    std::vector<std::string> to_drop;
    for (const auto& [name, relation] : world().relations()) {
      if (relation.table->on_commit() == v1::Table::ON_COMMIT_DROP) to_drop.push_back(name);
      if (!DeletesRows(*relation.table)) continue;
      ++listed;
      if (relation.rows.empty()) continue;
      for (const int tag : relation.rows) {
        std::optional<int>& step = model_.fates_[tag].deleted_by_step;
        step = step.value_or(model_.steps_);
      }
      session_.just_emptied.insert(name);
      v1::Rows all;
      all.set_table(name);
      world().Remove(all);
    }
    for (const std::string& name : to_drop) world().Drop(name);
    if (!session_.used_temporary || listed == 0) return;

    ++session_.commits_since_look;
    expectation_.tables_listed = std::max(expectation_.tables_listed, listed);
    expectation_.tables_touched =
        std::max<int>(expectation_.tables_touched, session_.now.written.size());
    session_.reclaimed.merge(session_.dirty);
    session_.dirty.clear();
    for (const std::string& name : session_.now.written) session_.reclaimed.erase(name);
  }

  void Finish() {
    session_.state = State::kIdle;
    session_.at_begin = {};
    session_.savepoints.clear();
    session_.read_only = session_.pending = session_.used_temporary = false;
  }

  Model& model_;
  const v1::Step& step_;
  Session& session_;
  Expectation expectation_;
  int part_ = 0;
  int round_ = 0;
  bool links_changed_ = false;
};

std::optional<Expectation> Model::Apply(const v1::Step& step) {
  std::optional<Expectation> expectation;
  if (step.form() == v1::Step::FORM_DISCONNECT) {
    if (sessions_.erase(step.connection()) != 0) expectation.emplace();
    closed_.insert(step.connection());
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
