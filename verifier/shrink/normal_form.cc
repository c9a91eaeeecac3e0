#include "verifier/shrink/normal_form.h"

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "re2/re2.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {

v1::Scenario WithCanonicalNames(const v1::Scenario& scenario) {
  static const RE2 up_to_name(absl::StrCat("(?s)(.*?)(", kNamePattern, ")"));
  std::string text;
  google::protobuf::TextFormat::PrintToString(scenario, &text);
  std::map<std::string, size_t> numbers;
  std::string renamed;
  std::string_view rest = text;
  for (std::string before, name; RE2::Consume(&rest, up_to_name, &before, &name);) {
    absl::StrAppend(&renamed, before, name.substr(0, kNamePrefix.size() + 1),
                    numbers.emplace(name, numbers.size() + 1).first->second);
  }
  v1::Scenario result;
  google::protobuf::TextFormat::ParseFromString(renamed.append(rest), &result);
  std::map<int, int> connections;
  for (v1::Step& step : *result.mutable_steps()) {
    step.set_connection(connections.emplace(step.connection(), connections.size()).first->second);
    step.clear_settled();
  }
  return result;
}

std::optional<v1::Scenario> WithRowsChecked(const v1::Scenario& scenario) {
  constexpr size_t kMostTables = 40;
  // Just before its end, a session may have been given settings under which a read would wait.
  if (scenario.steps().rbegin()->parts().empty()) return std::nullopt;
  const int connection = scenario.steps().rbegin()->connection();
  Model model;
  World world;
  int length = 0;
  for (int i = 0; i + 1 < scenario.steps_size(); ++i) {
    model.Apply(scenario.steps(i));
    const Session& session = model.session(connection);
    if (session.state != Session::State::kIdle || session.armed || session.damaged) continue;
    world = session.now.world;
    length = i + 1;
  }
  std::vector<v1::Part> reads;
  for (const auto& [name, relation] : world.relations()) {
    if (IsTemporary(*relation.table) && !relation.table->partitioned())
      reads.push_back(plain::Select(name));
  }
  if (reads.empty() || reads.size() > kMostTables) return std::nullopt;
  v1::Scenario checked;
  checked.mutable_steps()->Assign(scenario.steps().begin(), scenario.steps().begin() + length);
  (*checked.add_steps() = MakeStep(reads, v1::Step::FORM_CHECK)).set_connection(connection);
  return Predict(checked) ? std::optional(std::move(checked)) : std::nullopt;
}

}  // namespace pgresidue
