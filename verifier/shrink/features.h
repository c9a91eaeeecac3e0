#pragma once

#include <set>
#include <string>

#include "verifier/trial/counterexample.h"

namespace pgresidue {

using Features = std::set<std::string>;

// Starts a feature that is a session's first use of a global table by more than a plain statement.
inline constexpr std::string_view kFirstUseFeature = "first-use:";

// What a scenario has beyond creating DELETE ROWS tables, inserting, committing and selecting.
Features FeaturesOf(const v1::Scenario& scenario, const Prediction& prediction);

// Names a bug by its symptom, and by the features and the outline of its minimal scenario: what is
// done in which order, and whether to the table that came out wrong. The version at its start
// changes whenever the same bug would get another hash.
std::string Fingerprint(const Counterexample& minimal);

// The name of a violation that could not be shrunk, of which only the symptom is known.
std::string FingerprintOfSymptom(const Violation& violation);

// The first version, which lacks the outline. Known-findings files hold these.
std::string FingerprintV1(const Violation& violation, Features features);

}  // namespace pgresidue
