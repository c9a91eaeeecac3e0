#pragma once

#include "verifier/generate/choices.h"
#include "verifier/generate/space.h"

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

}  // namespace pgresidue
