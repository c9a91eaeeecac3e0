#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verifier/execute/executor.h"
#include "verifier/trial/counterexample.h"

namespace pgresidue {

struct ReproContext {
  // Lines for the comment at the top.
  std::vector<std::string> remarks;
  // Statements that run once, at the start.
  std::vector<std::string> setup;
  // Statements that start each session.
  std::vector<std::string> prelude;
};

// Exactly one of the three texts is set.
struct Repro {
  // Fails under `psql -X -v ON_ERROR_STOP=1 -f` on the faulty server alone, and drops the tables
  // that would outlive it either way.
  std::string psql;
  // For isolationtester, when connections interleave.
  std::string isolation_spec;
  // The number of its step that goes wrong.
  int wrong_step = 0;
  // For pgbench, when they must run at once.
  std::string pgbench;
  // How the comment of either says to run it. Without a program if that is not installed.
  ReproClient client;
  int statements = 0;
  // Whether the text repeats itself as the counterexample's repetition asks.
  bool repeats = false;
  // Unless the bug is a crash or hang: on the faulty server psql reports an error that starts with
  // this SQLSTATE and text, at this line of the script or later.
  std::string error;
  int error_line = 0;
};

Repro WriteRepro(const Counterexample& example, const ReproContext& context);

// Whether psql showed the violation itself, and did not fail for some other reason.
bool Shows(const PsqlRun& run, const Repro& repro, const Violation& violation);

// What isolationtester printed for the step that goes wrong; nothing if it did not get there.
std::optional<std::string> OutputOfWrongStep(const PsqlRun& run, const Repro& repro);

// As Shows(), as far as isolationtester's output tells: it has no SQLSTATEs.
bool SpecShows(const PsqlRun& run, const Repro& repro, const Violation& violation);

// Likewise for pgbench, which ends a client at its first error.
bool PgbenchShows(const PsqlRun& run, const Violation& violation);

// One step as psql would send it, with a final newline.
std::string PsqlText(const v1::Step& step);

}  // namespace pgresidue
