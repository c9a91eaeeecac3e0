#include "verifier/shrink/features.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "verifier/execute/sql_text.h"
#include "verifier/steps/parts.h"
#include "verifier/steps/step_kind.h"

namespace pgresidue {
namespace {

// Above any threshold that gates are known to use, so that the count itself is what matters.
constexpr int kMany = 12;

bool IsFeature(std::string_view kind) {
  return kind != "create-table" && kind != "insert" && kind != "commit" && kind != "select" &&
         kind != "setting" && kind != "reconnect";
}

}  // namespace

Features FeaturesOf(const v1::Scenario& scenario, const Prediction& prediction) {
  Features features;
  for (int i = 0; i < scenario.steps_size(); ++i) {
    const v1::Step& step = scenario.steps(i);
    for (const std::string_view kind : KindsOf(step)) {
      if (IsFeature(kind)) features.emplace(kind);
    }
    for (const v1::Part& part : step.parts()) {
      if (part.kind() == "setting" && !part.effects().empty()) {
        features.insert("setting:" + part.effects(0).create_object().name());
      }
    }
    for (const int part : prediction.steps[i].first_uses) {
      const std::string& kind = step.parts(part).kind();
      if (!plain::IsPlain(kind)) features.insert(absl::StrCat(kFirstUseFeature, kind));
    }
    if (step.connection() != scenario.steps(0).connection()) features.insert("second-connection");
    if (prediction.steps[i].tables_touched > kMany) features.insert("many-tables-written");
  }
  if (CountTables(scenario) > kMany) features.insert("many-tables");
  return features;
}

std::string Fingerprint(const Violation& violation, const Features& features) {
  const std::string text = absl::StrCat(violation.property, "\n", violation.symptom, "\n",
                                        absl::StrJoin(features, "\n"));
  return "v1-" + Sha256(text).substr(0, 12);
}

}  // namespace pgresidue
