#pragma once

#include "verifier/generate/choices.h"
#include "verifier/generate/generate.h"
#include "verifier/generate/space.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {

// Every kind of step and table, with few enough tables for a quick test.
inline SearchSpace FullSpace() {
  SearchSpace space{.dialects = {{.native = true}}, .access = Access::kPrivate, .max_tables = 60};
  for (const Choice& choice : AllChoices())
    space.dialects[0].answers[std::string(choice.name)] = {std::string(choice.usual)};
  for (const StepKind& kind : AllStepKinds()) {
    if (std::ranges::count(kCorpusKinds, kind.name) == 0) space.kinds.emplace(kind.name);
    space.new_bytes[std::string(kind.name)] = 0;
  }
  space.varied_settings["work_mem"] = {"1MB", "2MB"};
  return space;
}

inline SearchSpace FullSpaceWithCorpus() {
  SearchSpace space = FullSpace();
  const auto corpus = std::make_shared<Corpus>();
  for (const std::string_view kind : kCorpusKinds) {
    corpus->Add(kind, "a.sql", "CREATE TABLE t (a int); INSERT INTO t VALUES (1); TABLE t;");
    space.kinds.emplace(kind);
  }
  space.corpus = corpus;
  return space;
}

// The kinds in that many freely drawn scenarios. Stops early once it has `enough` kinds.
inline std::set<std::string> KindsDrawn(const SearchSpace& space, int scenarios,
                                        int enough = INT_MAX) {
  std::set<std::string> kinds;
  for (int number = 0; number < scenarios && std::ssize(kinds) < enough; ++number) {
    const v1::Scenario scenario = GenerateScenario(1, number, space);
    for (const v1::Step& step : scenario.steps()) {
      for (const std::string_view kind : KindsOf(step)) kinds.emplace(kind);
    }
  }
  return kinds;
}

}  // namespace pgresidue
