#include "verifier/scenario/sql_text.h"

#include <algorithm>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "base/text.h"
#include "re2/re2.h"
#include "verifier/model/loops.h"
#include "verifier/model/world.h"

namespace pgresidue {
namespace {

// A part as a PL/pgSQL statement.
std::string InBlock(const v1::Part& part) {
  std::string sql = part.sql();
  if (absl::StrContains(sql, kLoopVariable)) {
    sql = absl::Substitute("EXECUTE format($0, i)",
                           SqlLiteral(absl::StrReplaceAll(sql, {{kLoopVariable, "%1$s"}})));
  } else if (absl::StartsWith(sql, "SELECT ")) {
    sql.replace(0, 6, "PERFORM");
  } else if (absl::StartsWith(sql, "EXECUTE ") || absl::StartsWith(sql, "WITH ") ||
             absl::StartsWith(sql, "EXPLAIN ")) {
    sql = "EXECUTE " + SqlLiteral(sql);
  }
  if (!part.has_loop()) return sql;
  return absl::Substitute("FOR i IN $0..$1 LOOP $2; END LOOP", part.loop().first(),
                          part.loop().first() + part.loop().count() - 1, sql);
}

template <class Visit>
void ForEachCreation(const v1::Scenario& scenario, Visit visit) {
  for (const v1::Step& step : scenario.steps()) {
    for (const v1::Part& part : step.parts()) {
      for (const v1::Effect& effect : part.effects()) {
        if (effect.has_create_table()) visit(effect.create_table(), part);
      }
    }
  }
}

}  // namespace

std::set<std::string> NamesIn(const v1::Step& step) {
  static const RE2 pattern(absl::StrCat("(", kNamePattern, ")"));
  std::set<std::string> names;
  const auto add = [&](std::string_view sql) {
    for (std::string name; RE2::FindAndConsume(&sql, pattern, &name);) names.insert(name);
  };
  for (const v1::Part& part : step.parts()) add(part.sql());
  for (const v1::Place& place : step.places()) add(place.before() + place.after());
  return names;
}

bool ReturnsArrays(const v1::Step& step) {
  return step.form() == v1::Step::FORM_CHECK && (step.parts_size() > 1 || step.parts(0).has_loop());
}

std::vector<std::string> StatementsOf(const v1::Step& step) {
  std::vector<std::string> statements;
  if (step.form() == v1::Step::FORM_BLOCK) {
    for (const v1::Part& part : step.parts()) statements.push_back(InBlock(part));
    return {absl::StrCat("DO $$BEGIN ", absl::StrJoin(statements, "; "), "; END$$")};
  }
  for (const v1::Part& part : step.parts()) {
    if (!part.has_loop()) statements.push_back(part.sql());
    for (int i = 0; i < part.loop().count(); ++i) {
      statements.push_back(InRound(part.sql(), part.loop().first() + i));
    }
  }
  char tag = 'q';
  for (const v1::Place& place : step.places()) {
    const std::string quote = place.sqlstate().empty() ? std::string{'$', tag++, '$'} : "";
    statements = {
        absl::StrCat(place.before(), quote, absl::StrJoin(statements, "; "), quote, place.after())};
  }
  if (!ReturnsArrays(step)) return statements;
  // Planning time can be cubic in the number of subqueries of one statement. The statements go in
  // one message, so there is still no commit between them.
  constexpr size_t kMostSubqueries = 50;
  std::vector<std::string> lists;
  for (size_t first = 0; first < statements.size(); first += kMostSubqueries) {
    const auto some =
        std::span(statements).subspan(first, std::min(kMostSubqueries, statements.size() - first));
    lists.push_back(
        absl::StrCat("VALUES (ARRAY(", absl::StrJoin(some, ")::int8[]), (ARRAY("), ")::int8[])"));
  }
  return lists;
}

std::vector<v1::Table> SharedTables(const v1::Scenario& scenario) {
  std::vector<v1::Table> tables;
  ForEachCreation(scenario, [&](const v1::Table& table, const v1::Part& part) {
    if (!IsGlobal(table) && table.scope() != v1::Table::SCOPE_PERMANENT) return;
    for (int i = 0; i < std::max(1, part.loop().count()); ++i) {
      tables.emplace_back(table).set_name(InRound(table.name(), part.loop().first() + i));
    }
  });
  std::ranges::reverse(tables);
  return tables;
}

bool Restarts(const v1::Scenario& scenario) {
  return std::ranges::any_of(scenario.steps(), &v1::Step::restart);
}

bool NeedsOwnDatabase(const v1::Scenario& scenario) {
  return std::ranges::any_of(scenario.steps(), [](const v1::Step& step) {
    return !step.parts().empty() && !step.parts(0).source().empty();
  });
}

bool HasOthersGlobalTables(const v1::Scenario& scenario) {
  return std::ranges::any_of(scenario.steps(), [](const v1::Step& step) {
    return !step.parts().empty() && !step.parts(0).source().empty() &&
           step.parts(0).sql().starts_with("CREATE GLOBAL ");
  });
}

bool Prepares(const v1::Scenario& scenario) {
  return std::ranges::any_of(scenario.steps(), [](const v1::Step& step) {
    return !step.parts().empty() && step.parts(0).sql().starts_with("PREPARE TRANSACTION ");
  });
}

int CountTables(const v1::Scenario& scenario) {
  int count = 0;
  ForEachCreation(scenario, [&](const v1::Table&, const v1::Part& part) {
    count += std::max(1, part.loop().count());
  });
  return count;
}

std::optional<v1::Table> AnyGlobalTable(const v1::Scenario& scenario) {
  std::optional<v1::Table> found;
  ForEachCreation(scenario, [&](const v1::Table& table, const v1::Part&) {
    if (IsGlobal(table)) found = table;
  });
  return found;
}

}  // namespace pgresidue
