// The tables of a session, and their rows.

#include "absl/algorithm/container.h"
#include "verifier/model/interpreter.h"

namespace pgresidue {

const v1::Table* Model::Interpreter::Use(const std::string& name) {
  const v1::Table* global = model_.globals_.Find(name);
  if (global != nullptr && !world().Exists(name)) {
    world().Adopt(model_.globals_, name);
    expectation_.first_uses.push_back(part_);
    for (const auto& [other, relation] : model_.globals_.relations())
      session_.has_deferred_checks |= relation.table->deferred_checks();
  }
  const v1::Table* table = world().Find(name);
  unpredictable_ |= table != nullptr && session_.damaged;
  return table;
}

const v1::Table* Model::Interpreter::Access(const std::string& name) {
  const v1::Table* table = Use(name);
  if (table == nullptr || !IsTemporary(*table)) return table;
  session_.used_temporary = true;
  session_.used_global |= IsGlobal(*table);
  session_.bars_prepare |= IsLocal(*table) || !table->native();
  return table;
}

bool Model::Interpreter::MayWrite(const v1::Table* table) const {
  return table != nullptr && (!session_.read_only || IsLocal(*table) ||
                              (IsGlobal(*table) && !table->read_only_refused()));
}

bool Model::Interpreter::Write(const std::string& name) {
  session_.pending |= session_.has_deferred_checks;
  const v1::Table* table = Access(name);
  if (!MayWrite(table)) return false;
  if (IsOpen()) written_.insert(name);
  if (table->opaque()) {
    unpredictable_ = session_.wrote_opaque = true;
    session_.pending |= session_.commits_may_fail;
    world().Forget(name);
  }
  return true;
}

bool Model::Interpreter::Forget(const std::string& name) {
  if (!Write(name)) return false;
  world().Forget(name);
  session_.dirty.insert(name);
  if (DeletesRows(*world().Find(name))) session_.now.written.insert(name);
  return true;
}

bool Model::Interpreter::Add(const v1::Rows& rows) {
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

bool Model::Interpreter::CreateTable(const v1::Table& table) {
  if (IsGlobal(table)) {
    expectation_.may_warn = true;  // The parser calls the keyword deprecated.
    // The model does not undo a definition, so only a group may have more in its transaction.
    return session_.state == State::kImplicit && (step_.parts_size() == 1 || step_.group() != 0) &&
           !step_.concurrent() && model_.globals_.CreateTable(table) &&
           model_.globals_.ForeignKeysAllowCommit();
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

bool Model::Interpreter::Drop(const std::string& name) {
  if (!model_.globals_.Exists(name)) {
    const bool existed = world().Exists(name);
    world().Drop(name);
    return existed;
  }
  model_.globals_.Drop(name);
  for (auto& [connection, session] : model_.sessions_) session.now.world.Drop(name);
  return step_.group() != 0;
}

bool Model::Interpreter::Holds(const v1::Need& need) {
  const v1::Table* table = Use(need.name());
  unpredictable_ |= table != nullptr && table->opaque() && !IsCheck();
  switch (need.condition()) {
    case v1::Need::CONDITION_EXISTS:
      return world().Exists(need.name());
    case v1::Need::CONDITION_ALTERABLE:
      // What cannot be rolled back must be a transaction by itself.
      if (table != nullptr && IsGlobal(*table) && table->truncate_not_undone() &&
          (session_.state != State::kImplicit || !StandsAlone())) {
        return false;
      }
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
      unpredictable_ |= session_.damaged;
      return session_.state == State::kImplicit && StandsAlone() &&
             step_.form() != v1::Step::FORM_BLOCK;
    case v1::Need::CONDITION_WRITABLE:
      return !session_.read_only;
    case v1::Need::CONDITION_TEMPORARY_USED:
      return session_.bars_prepare;
    case v1::Need::CONDITION_GONE:
      return table == nullptr && session_.created.contains(need.name());
    default:
      return false;
  }
}

}  // namespace pgresidue
