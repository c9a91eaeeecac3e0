#include "verifier/shrink/edits.h"

#include <algorithm>
#include <array>
#include <set>

#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/statements/catalog.h"

namespace pgresidue {
namespace {

bool TryApply(Model& model, const v1::Step& step) {
  Model next = model;
  if (!next.Apply(step)) return false;
  model = std::move(next);
  return true;
}

v1::Step ValidParts(const Model& model, const v1::Step& step) {
  v1::Step kept = step;
  kept.clear_parts();
  for (const v1::Part& part : step.parts()) {
    *kept.add_parts() = part;
    if (!Model(model).Apply(kept)) kept.mutable_parts()->RemoveLast();
  }
  return kept;
}

// Appends the plain parts that have this effect, if there are any.
void AppendPlain(const v1::Effect& effect, std::vector<v1::Part>& parts) {
  if (effect.has_create_table() && effect.create_table().scope() != v1::Table::SCOPE_CURSOR) {
    parts.push_back(plain::CreateTable(effect.create_table()));
  } else if (effect.has_add()) {
    parts.push_back(plain::Insert(effect.add().table(), effect.add().tags().first()));
  } else if (effect.has_forget()) {
    parts.push_back(plain::Insert(effect.forget(), 1));
  } else if (effect.has_remove()) {
    const v1::Rows& rows = effect.remove();
    parts.push_back(rows.has_tags() ? plain::Delete(rows.table(), rows.tags().first())
                                    : plain::DeleteAll(rows.table()));
  } else if (effect.has_read() || effect.has_assert_empty()) {
    parts.push_back(
        plain::Select(effect.has_read() ? effect.read().table() : effect.assert_empty()));
  } else if (effect.has_control()) {
    const v1::Control& control = effect.control();
    parts.push_back(plain::Control(control.command(), control.savepoint()));
    const bool ends = control.command() == v1::Control::COMMAND_COMMIT ||
                      control.command() == v1::Control::COMMAND_ROLLBACK;
    if (control.chain() || (ends && control.procedural())) {
      parts.push_back(plain::Control(v1::Control::COMMAND_BEGIN));
    }
  }
}

// The names that a part's effects mention. Repair() removes what is made of those that are not
// tables.
std::set<std::string> NamesInEffects(const v1::Part& part) {
  std::set<std::string> names;
  for (const v1::Effect& effect : part.effects()) {
    names.insert({effect.need().name(), effect.link().table(), effect.link().other(),
                  effect.remove().table(), effect.measure().table(),
                  effect.create_table().rows_of(), effect.forget()});
    names.insert(effect.create_object().depends_on().begin(),
                 effect.create_object().depends_on().end());
  }
  names.erase("");
  return names;
}

std::vector<v1::Part> PlainParts(const v1::Step& step) {
  std::vector<v1::Part> parts;
  for (const v1::Part& part : step.parts()) {
    for (const v1::Effect& effect : part.effects()) AppendPlain(effect, parts);
    if (part.kind() == "prepare-transaction")
      parts.back() = plain::Control(v1::Control::COMMAND_ROLLBACK);
  }
  return parts;
}

std::vector<v1::Step> OneStepEach(const std::vector<v1::Part>& parts) {
  std::vector<v1::Step> steps;
  steps.reserve(parts.size());
  for (const v1::Part& part : parts) steps.push_back(MakeStep({part}));
  return steps;
}

std::vector<v1::Step> InBlock(std::vector<v1::Step> steps, v1::Control::Command end) {
  steps.insert(steps.begin(), MakeStep({plain::Control(v1::Control::COMMAND_BEGIN)}));
  steps.push_back(MakeStep({plain::Control(end)}));
  return steps;
}

bool Fails(const v1::Step& step) {
  for (const v1::Part& part : step.parts()) {
    for (const v1::Effect& effect : part.effects()) {
      if (effect.has_fail() && !effect.fail().sqlstate().empty()) return true;
    }
  }
  return false;
}

// Counted from the last.
template <int Nth>
void DropShape(v1::Table& table) {
  if (table.shapes_size() > std::max(1, Nth))
    table.mutable_shapes()->DeleteSubrange(table.shapes_size() - 1 - Nth, 1);
}

// Each takes one trait from a table.
constexpr auto kSimplifications = std::to_array<void (*)(v1::Table&)>({
    [](v1::Table& table) { table.clear_scope(); },
    [](v1::Table& table) {
      table.clear_references();
      table.clear_deferred_checks();
    },
    [](v1::Table& table) {
      table.clear_parent();
      table.clear_bounds();
      table.clear_partitioned();
    },
    [](v1::Table& table) { table.clear_deferred_checks(); },
    [](v1::Table& table) {
      if (table.references_size() > 1) table.mutable_references()->RemoveLast();
    },
    [](v1::Table& table) {
      if (table.references_size() > 1) table.mutable_references()->DeleteSubrange(0, 1);
    },
    [](v1::Table& table) { table.clear_shapes(); },
    [](v1::Table& table) {
      for (v1::Shape& shape : *table.mutable_shapes()) {
        // A column's name and type, without its constraints and default.
        const size_t end = shape.element().find(' ', shape.element().find(' ') + 1);
        if (table.opaque() && shape.has_element())
          shape.set_element(shape.element().substr(0, end));
      }
    },
    DropShape<0>,
    DropShape<1>,
    DropShape<2>,
    DropShape<3>,
    DropShape<4>,
    [](v1::Table& table) { table.clear_key(); },
    [](v1::Table& table) { table.clear_toast(); },
    [](v1::Table& table) {
      if (IsTemporary(table)) table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
    },
});

// False if the step is not a plain creation, or is the same afterwards.
template <class Change>
bool ChangeTable(v1::Step& step, Change change) {
  if (step.group() != 0 || step.parts_size() != 1 || step.parts(0).kind() != "create-table")
    return false;
  v1::Part& part = *step.mutable_parts(0);
  v1::Table table = part.effects(0).create_table();
  change(table);
  const v1::Part changed = plain::CreateTable(table);
  // A partition has its parent's key and columns without naming them.
  const v1::Table& before = part.effects(0).create_table();
  if (changed.sql() == part.sql() && table.key() == before.key() && table.toast() == before.toast())
    return false;
  part.set_sql(changed.sql());
  *part.mutable_effects() = changed.effects();
  return true;
}

// A foreign key that a later step adds, declared with its table instead.
void AppendWithKeyAtCreation(const v1::Scenario& scenario, int at, std::vector<v1::Scenario>& all) {
  const v1::Step& step = scenario.steps(at);
  if (step.parts_size() != 1 || step.parts(0).kind() != "add-foreign-key") return;
  const v1::Link& link = step.parts(0).effects(0).link();
  for (int i = 0; i < at; ++i) {
    v1::Step creation = scenario.steps(i);
    if (!ChangeTable(creation, [&](v1::Table& table) {
          if (table.name() == link.table()) table.add_references(link.other());
        })) {
      continue;
    }
    all.push_back(Splice(Splice(scenario, at, at + 1), i, i + 1, {creation}));
    all.push_back(Splice(Splice(scenario, at, at + 1, {creation}), i, i + 1));
  }
}

// A statement on the whole database may matter only because it uses one table.
void AppendWithOneTableUsed(const v1::Scenario& scenario, int at, std::vector<v1::Scenario>& all) {
  const v1::Step& step = scenario.steps(at);
  if (step.parts_size() != 1 || step.parts(0).kind() != "maintain-database") return;
  for (int i = 0; i < at; ++i) {
    for (const v1::Part& part : PlainParts(scenario.steps(i))) {
      if (part.kind() != "create-table") continue;
      all.push_back(Splice(scenario, at, at + 1,
                           {MakeStep({plain::Select(part.effects(0).create_table().name())})}));
    }
  }
}

std::vector<std::vector<v1::Step>> PlainerClosedSteps(const v1::Step& step) {
  const v1::Part& first = step.parts(0);
  if (first.has_loop()) return {};
  std::vector<std::vector<v1::Step>> options;
  for (int place = 0; place < step.places_size(); ++place) {
    options.push_back({step});
    options.back()[0].mutable_places()->DeleteSubrange(place, 1);
  }
  // The step may matter only because it uses a table.
  if (first.kind() != "select") {
    for (const std::string& name : NamesInEffects(first))
      options.push_back({MakeStep({plain::Select(name)})});
  }
  const bool simple = step.places().empty() &&
                      (step.form() == v1::Step::FORM_QUERY || step.form() == v1::Step::FORM_CHECK);
  if (simple && step.parts_size() == 1 && plain::IsPlain(first.kind())) return options;

  const std::vector<v1::Step> plainest = OneStepEach(PlainParts(step));
  if (!plainest.empty() && step.form() != v1::Step::FORM_CHECK) {
    options.push_back(plainest);
    options.push_back(InBlock(
        plainest, Fails(step) ? v1::Control::COMMAND_ROLLBACK : v1::Control::COMMAND_COMMIT));
  }
  // A failure in a block, as the plainest one.
  if (Fails(step) && first.kind() != "failing-statement" && !plainest.empty()) {
    options.push_back(plainest);
    options.back().push_back(
        MakeStep({MakePart("failing-statement", "SELECT 1 / 0", {effect::Fail("22012")})}));
  }
  if (step.form() == v1::Step::FORM_CHECK || (simple && step.parts_size() == 1)) return options;

  // The same statements, sent one at a time. PL/pgSQL's own are not SQL.
  const std::vector<v1::Part> parts(step.parts().begin(), step.parts().end());
  const bool only_sql = std::ranges::none_of(parts, [](const v1::Part& part) {
    return std::ranges::any_of(part.effects(), [](const v1::Effect& effect) {
      return effect.control().procedural() || effect.has_assert_empty();
    });
  });
  if (only_sql && step.places().empty()) {
    options.push_back(OneStepEach(parts));
    options.push_back(InBlock(OneStepEach(parts), v1::Control::COMMAND_COMMIT));
  }
  // The same form, with one part made plain.
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::vector<v1::Part> plainer = PlainParts(MakeStep({parts[i]}));
    if (plain::IsPlain(parts[i].kind()) || plainer.empty() || plainer.back().kind() != "insert")
      continue;
    options.push_back({step});
    *options.back()[0].mutable_parts(static_cast<int>(i)) = plainer.back();
  }
  return options;
}

}  // namespace

v1::Scenario Repair(v1::Scenario scenario) {
  Model model;
  for (int i = 0; i < scenario.steps_size();) {
    v1::Step& step = *scenario.mutable_steps(i);
    if (TryApply(model, step)) {
      ++i;
    } else if (step.group() != 0) {
      return Repair(Splice(scenario, i, i + 1));
    } else if (step = ValidParts(model, step); step.parts().empty()) {
      scenario.mutable_steps()->DeleteSubrange(i, 1);
    }
  }
  return scenario;
}

v1::Scenario Splice(const v1::Scenario& scenario, int first, int last,
                    const std::vector<v1::Step>& replacement) {
  std::set<int> groups;
  for (int i = first; i < last; ++i) groups.insert(scenario.steps(i).group());
  groups.erase(0);
  v1::Scenario result;
  for (int i = 0; i < scenario.steps_size(); ++i) {
    const v1::Step& step = scenario.steps(i);
    for (size_t r = 0; i == first && r < replacement.size(); ++r) {
      *result.add_steps() = replacement[r];
      result.mutable_steps()->rbegin()->set_connection(step.connection());
      result.mutable_steps()->rbegin()->set_concurrent(step.concurrent());
    }
    if ((i < first || i >= last) && !groups.contains(step.group())) *result.add_steps() = step;
  }
  return result;
}

std::vector<std::vector<v1::Step>> PlainerSteps(const v1::Step& step) {
  if (step.group() != 0 || step.parts().empty() || ArmsFailure(step)) return {};
  if (step.may_fail().empty()) return PlainerClosedSteps(step);
  v1::Step closed = step;
  closed.clear_may_fail();
  closed.clear_guarded();
  closed.clear_disturbance();
  closed.clear_may_end_session();
  std::vector<std::vector<v1::Step>> options = PlainerClosedSteps(closed);
  // A single step may also stand in with the same leave to fail.
  for (size_t i = 0, count = options.size(); i < count; ++i) {
    if (options[i].size() != 1) continue;
    v1::Step open = step;
    open.set_form(options[i][0].form());
    *open.mutable_parts() = options[i][0].parts();
    *open.mutable_places() = options[i][0].places();
    options.push_back({open});
  }
  if (step.parts(0).source().empty()) options.insert(options.begin(), {closed});
  return options;
}

std::vector<v1::Scenario> WithPlainerTables(const v1::Scenario& scenario) {
  std::vector<v1::Scenario> all;
  for (const auto simplify : kSimplifications) {
    v1::Scenario everywhere = scenario;
    std::vector<v1::Scenario> singly;
    for (int i = 0; i < scenario.steps_size(); ++i) {
      if (!ChangeTable(*everywhere.mutable_steps(i), simplify)) continue;
      singly.push_back(Splice(scenario, i, i + 1, {everywhere.steps(i)}));
    }
    if (singly.size() > 1) all.push_back(std::move(everywhere));
    all.insert(all.end(), singly.begin(), singly.end());
  }
  for (int i = 0; i < scenario.steps_size(); ++i) {
    AppendWithKeyAtCreation(scenario, i, all);
    AppendWithOneTableUsed(scenario, i, all);
  }
  return all;
}

v1::Scenario WithoutKind(v1::Scenario scenario, std::string_view kind) {
  for (int i = scenario.steps_size() - 1; i >= 0; i = std::min(i, scenario.steps_size()) - 1) {
    if (std::ranges::count(KindsOf(scenario.steps(i)), kind) > 0)
      scenario = Splice(scenario, i, i + 1);
  }
  return scenario;
}

v1::Scenario InTurns(v1::Scenario scenario) {
  for (v1::Step& step : *scenario.mutable_steps()) step.clear_concurrent();
  return scenario;
}

v1::Scenario OnOneConnection(v1::Scenario scenario) {
  const auto grouped = [](const v1::Step& step) { return step.group() != 0; };
  if (std::ranges::any_of(scenario.steps(), grouped)) return scenario;
  v1::Scenario result;
  for (v1::Step& step : *scenario.mutable_steps()) {
    step.clear_connection();
    step.clear_concurrent();
    if (step.form() != v1::Step::FORM_DISCONNECT) *result.add_steps() = step;
  }
  return result;
}

}  // namespace pgresidue
