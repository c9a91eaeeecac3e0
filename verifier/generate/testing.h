#pragma once

#include "verifier/generate/definitions/choices.h"
#include "verifier/generate/step_kind.h"

namespace pgresidue {

// Every kind of step and table, with few enough tables for a quick test.
inline Repertoire FullRepertoire() {
  Repertoire repertoire{.dialects = {{.native = true}}, .private_server = true, .max_tables = 60};
  for (const Choice& choice : AllChoices())
    repertoire.dialects[0].answers[std::string(choice.name)] = {std::string(choice.usual)};
  for (const StepKind& kind : AllStepKinds()) {
    repertoire.kinds.emplace(kind.name);
    repertoire.new_bytes[std::string(kind.name)] = 0;
  }
  repertoire.varied_settings["work_mem"] = {"1MB", "2MB"};
  return repertoire;
}

}  // namespace pgresidue
