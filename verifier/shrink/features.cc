#include "verifier/shrink/features.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "verifier/model/loops.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/statements/catalog.h"

namespace pgresidue {
namespace {

// Above any threshold that gates are known to use, so that the count itself is what matters.
constexpr int kMany = 12;

bool IsFeature(std::string_view kind) {
  return kind != "create-table" && kind != "insert" && kind != "commit" && kind != "select" &&
         kind != "setting" && kind != "reconnect";
}

// Shrinking narrows a large number to within an eighth, and limits are mostly powers of two.
int Magnitude(int number) {
  return number <= 4 ? number : 2 + std::bit_width(static_cast<unsigned>(number));
}

bool Concerns(const v1::Part& part, const std::string& table) {
  bool concerns = false;
  ForEachRound(part, [&](const v1::Part& round) {
    for (const v1::Effect& effect : round.effects()) {
      for (const std::string* name :
           {&effect.create_table().name(), &effect.drop(), &effect.need().name(),
            &effect.add().table(), &effect.remove().table(), &effect.read().table(),
            &effect.measure().table(), &effect.link().table(), &effect.assert_empty()}) {
        concerns |= *name == table;
      }
    }
  });
  return concerns && !table.empty();
}

bool OnlyDefines(const v1::Step& step) {
  for (const v1::Part& part : step.parts()) {
    for (const v1::Effect& effect : part.effects()) {
      if (!effect.has_create_table() && !effect.has_create_object() && !effect.has_need() &&
          !effect.has_link()) {
        return false;
      }
    }
  }
  return !step.parts().empty();
}

// Definitions outside a transaction count as a set, since their order and their grouping into loops
// are accidents of the scenario that the bug was shrunk from.
std::string Outline(const Counterexample& example) {
  const std::string wrong = example.WrongTable();
  std::set<std::string> definitions;
  std::vector<std::string> sequence;
  Model model;
  for (const v1::Step& step : example.scenario.steps()) {
    const bool defines =
        OnlyDefines(step) && model.session(step.connection()).state == Session::State::kIdle;
    model.Apply(step);
    std::string words = absl::StrJoin(KindsOf(step), "+");
    for (const v1::Part& part : step.parts()) {
      if (!part.source().empty()) absl::StrAppend(&words, " ", part.source());
      if (Concerns(part, wrong)) absl::StrAppend(&words, " wrong");
      if (part.has_loop() && !defines)
        absl::StrAppend(&words, " x", Magnitude(part.loop().count()));
    }
    if (defines) {
      if (words != "create-table") definitions.insert(words);
    } else {
      sequence.push_back(words);
    }
  }
  definitions.erase("create-table wrong");
  return absl::StrCat(absl::StrJoin(definitions, ";"), "\n", absl::StrJoin(sequence, ";"), "\n",
                      Magnitude(CountTables(example.scenario)), " tables, moment ",
                      static_cast<int>(example.violation.moment),
                      example.repetition.in_rounds ? ", now and then" : "");
}

std::string Hash(const Violation& violation, const Features& features, std::string_view outline) {
  return Sha256(absl::StrCat(violation.property, "\n", violation.symptom, "\n",
                             absl::StrJoin(features, "\n"), outline))
      .substr(0, 12);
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
      if ((part.kind() == "setting" || part.kind() == "global-choice") && !part.effects().empty()) {
        features.insert(part.kind() + ":" + part.effects(0).create_object().name());
      }
    }
    for (const int part : prediction.steps[i].first_uses) {
      const std::string& kind = step.parts(part).kind();
      if (!plain::IsPlain(kind)) features.insert(absl::StrCat(kFirstUseFeature, kind));
    }
    if (step.connection() != scenario.steps(0).connection()) features.insert("second-connection");
    if (prediction.steps[i].tables_touched > kMany) features.insert("many-tables-written");
  }
  if (HasGlobalTables(scenario) && !NeedsExtension(scenario)) features.insert("native");
  if (CountTables(scenario) > kMany) features.insert("many-tables");
  return features;
}

std::string Fingerprint(const Counterexample& minimal) {
  // An error names its cause. Wrong rows do not, so the way to them has to.
  const Violation& violation = minimal.violation;
  return "v2-" + Hash(violation, FeaturesOf(minimal.scenario, minimal.prediction),
                      "\n" + (violation.words.empty() ? Outline(minimal) : violation.words));
}

std::string FingerprintOfSymptom(const Violation& violation) {
  return "v2-" + Hash(violation, {}, "not minimal");
}

std::string FingerprintV1(const Violation& violation, Features features) {
  features.erase("native");
  return "v1-" + Hash(violation, features, "");
}

}  // namespace pgresidue
