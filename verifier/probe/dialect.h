#pragma once

#include "verifier/generate/choices.h"
#include "verifier/probe/prober.h"

namespace pgresidue {

struct Reading {
  Dialect::Answer answer;
  std::string detail;
};

// What a server's history of the experiment, made for the usual answer, says that it chose. The
// value is "broken" if anything else went wrong. Pure.
Reading ReadChoice(const Choice& choice, int question, const History& history, bool had_violation);

}  // namespace pgresidue
