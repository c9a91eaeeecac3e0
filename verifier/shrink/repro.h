#pragma once

#include <string>
#include <vector>

#include "verifier/shrink/shrink.h"

namespace pgresidue {

struct ReproContext {
  // Lines for the comment at the top.
  std::vector<std::string> remarks;
  // Statements that run once, at the start.
  std::vector<std::string> setup;
  // Statements that start each session.
  std::vector<std::string> prelude;
};

// Exactly one of the two texts is set.
struct Repro {
  // Fails under `psql -X -v ON_ERROR_STOP=1 -f` on the faulty server alone, and drops the tables
  // that would outlive it either way.
  std::string psql;
  // For isolationtester, when connections interleave.
  std::string isolation_spec;
  int statements = 0;
};

Repro WriteRepro(const Counterexample& example, const ReproContext& context);

// One step as psql would send it, with a final newline.
std::string PsqlText(const v1::Step& step);

}  // namespace pgresidue
