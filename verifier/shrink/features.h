#pragma once

#include <set>
#include <string>

#include "verifier/check/check.h"
#include "verifier/model/prediction.h"

namespace pgresidue {

using Features = std::set<std::string>;

// Starts a feature that is a session's first use of a global table by more than a plain statement.
inline constexpr std::string_view kFirstUseFeature = "first-use:";

// What a scenario has beyond creating DELETE ROWS tables, inserting, committing and selecting.
Features FeaturesOf(const v1::Scenario& scenario, const Prediction& prediction);

// Names a bug by its symptom and by the features of its minimal scenario. The version at its start
// changes whenever the same bug would get another hash.
std::string Fingerprint(const Violation& violation, const Features& features);

}  // namespace pgresidue
