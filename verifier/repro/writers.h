#pragma once

// One writer for each program that can run a repro.

#include <optional>

#include "verifier/repro/repro.h"

namespace pgresidue {

Repro WritePsqlScript(const Counterexample& example, const ReproContext& context);

Repro WriteIsolationSpec(const Counterexample& example, const ReproContext& context);

// Each client is one connection, and each of its transactions one run of the scenario. Nothing if a
// step is more than pgbench can send.
std::optional<Repro> WritePgbenchScript(const Counterexample& example, const ReproContext& context);

}  // namespace pgresidue
