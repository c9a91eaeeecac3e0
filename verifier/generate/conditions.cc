// The `when` lines of templates, and the filters on their tables.

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "verifier/generate/indexes.h"
#include "verifier/generate/shapes.h"
#include "verifier/generate/slots.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {
namespace {

std::pair<std::string_view, std::string> NameAndArgument(std::string_view word) {
  return absl::StrSplit(word, absl::MaxSplits(':', 1));
}

bool HasCursor(const v1::Scenario& scenario) {
  return absl::c_any_of(scenario.steps(), [](const v1::Step& step) {
    return !step.parts().empty() && step.parts(0).sql().starts_with("DECLARE ");
  });
}

}  // namespace

bool Slots::Fits(const v1::Table& table, std::string_view filter) const {
  if (absl::ConsumePrefix(&filter, "!")) return !Fits(table, filter);
  const World& world = builder_->world();
  const auto [name, argument] = NameAndArgument(filter);
  if (name == "rows") return HoldsRows(table);
  if (name == "local") return IsLocal(table);
  if (name == "global") return IsGlobal(table);
  if (name == "ordinary") return IsOrdinary(table);
  if (name == "key") return table.key();
  if (name == "toast") return table.toast();
  if (name == "opaque") return table.opaque();
  if (name == "emptied") return DeletesRows(table);
  if (name == "kept") return table.on_commit() == v1::Table::ON_COMMIT_PRESERVE_ROWS;
  if (name == "typed") return IsTyped(table);
  if (name == "counter") return HasCounter(table);
  if (name == "child") return !table.parent().empty() && !table.has_bounds();
  if (name == "partition") return !table.parent().empty() && table.has_bounds();
  if (name == "referrer") return !table.references().empty();
  if (name == "is") return table.name() == Table(argument).name();
  if (name == "permits") return builder_->Permits(argument, table);
  if (name == "allows") return !IsGlobal(table) || builder_->dialect()->Allows(argument);
  if (name == "indexed")
    return std::ranges::count(Indexes(*builder_), table.name(), &Index::table) > 0;
  if (name == "childless") {
    return absl::c_none_of(world.relations(), [&](const auto& each) {
      return each.second.table->parent() == table.name();
    });
  }
  if (!world.Exists(table.name())) return false;
  if (name == "few-rows") return world.Rows(table.name(), /*descendants=*/true).size() <= 300;
  CHECK(name == "has-rows") << "there is no filter " << filter;
  return !world.Knows(table.name(), false) || !world.Rows(table.name(), false).empty();
}

bool Slots::Holds(std::string_view condition) {
  if (absl::ConsumePrefix(&condition, "!")) return !Holds(condition);
  const Builder& builder = *builder_;
  const Session& session = builder.session();
  const auto [name, argument] = NameAndArgument(condition);
  if (name == "idle") return builder.Idle();
  if (name == "in-block") return session.state == Session::State::kBlock;
  if (name == "open") return builder.model().IsOpen(builder.connection());
  if (name == "alone") return builder.OpenConnections() == std::vector{builder.connection()};
  if (name == "room") return builder.HasRoom(std::stoi(argument));
  if (name == "spare")
    return std::ssize(builder.OpenConnections()) < builder.space().max_connections;
  if (name == "tables") return std::ssize(builder.world().relations()) <= std::stoi(argument);
  if (name == "local") return builder.space().local_tables;
  if (name == "dialect") return builder.dialect() != nullptr;
  if (name == "globals") return !builder.model().globals().relations().empty();
  if (name == "private") return builder.space().access == Access::kPrivate;
  if (name == "has") return builder.space().kinds.contains(argument);
  if (name == "on") return builder.On(argument);
  if (name == "chance") return dice::Percent(std::stoi(argument));
  if (name == "used-temporary") return session.used_temporary;
  if (name == "uses-global") return builder.Pick(IsGlobal).has_value();
  if (name == "restarted") return Restarts(builder.scenario());
  if (name == "cursor") return HasCursor(builder.scenario());
  if (name == "commits" || name == "statement" || name == "adds") return texts_.contains(name);
  // The model copies a table's rows at each step.
  if (name == "few-tags") return builder.model().fates().size() <= 6000;
  if (name == "lost-table") {
    return absl::c_any_of(session.created,
                          [&](const std::string& each) { return !builder.world().Exists(each); });
  }
  CHECK(!argument.empty()) << "there is no condition " << condition;
  return FindTable(name) != nullptr && Fits(Table(name), argument);
}

bool Slots::Hold(std::string_view conditions) {
  return absl::c_all_of(absl::StrSplit(conditions, ' '),
                        [&](std::string_view condition) { return Holds(condition); });
}

}  // namespace pgresidue
