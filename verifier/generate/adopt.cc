// Taking over the steps of another scenario, so that a builder can go on from them.

#include "absl/algorithm/container.h"
#include "verifier/generate/builder.h"
#include "verifier/model/loops.h"
#include "verifier/scenario/sql_text.h"

namespace pgresidue {

void Builder::Settle() {
  const bool is_settled = absl::c_all_of(OpenConnections(), [&](int connection) {
    const Session& each = model_.session(connection);
    return each.state == Session::State::kIdle && !each.damaged && !each.armed;
  });
  if (is_settled && !scenario_.steps().empty())
    scenario_.mutable_steps()->rbegin()->set_settled(true);
}

bool Builder::Adopt(std::vector<v1::Step> steps) {
  Model next = model_;
  std::vector<std::pair<v1::Step, Expectation>> valid;
  for (v1::Step& step : steps) {
    if (step.form() == v1::Step::FORM_CHECK && step.group() == 0 && !Model(next).Apply(step)) {
      for (v1::Part& part : std::exchange(*step.mutable_parts(), {})) {
        *step.add_parts() = std::move(part);
        if (!Model(next).Apply(step)) step.mutable_parts()->RemoveLast();
      }
      if (step.parts().empty()) continue;
    }
    std::optional<Expectation> expectation = next.Apply(step);
    if (!expectation || !Allowed(step)) return false;
    valid.emplace_back(std::move(step), *std::move(expectation));
  }
  model_ = std::move(next);
  for (auto& [step, expectation] : valid) {
    Reserve(step);
    Keep(std::move(step), expectation);
  }
  const std::vector<int> open = OpenConnections();
  if (!model_.IsOpen(connection_) && !valid.empty())
    connection_ = open.empty() ? NewConnection() : open.back();
  Settle();
  return true;
}

void Builder::Reserve(const v1::Step& step) {
  const auto raise = [](int& used, int least) { used = std::max(used, least); };
  raise(last_connection_, step.connection());
  raise(last_group_, step.group());
  for (const std::string& name : NamesIn(step))
    raise(last_name_, std::stoi(name.substr(name.find_first_of("0123456789"))));
  const auto reserve = [&](const std::string& kind, const v1::Effect& effect) {
    if (const v1::Table& table = effect.create_table(); table.has_bounds()) {
      const int end = table.bounds().first() + table.bounds().count();
      raise(used_tags_["bounds"], end - kFirstBound);
      bounds_[table.name()] = table.bounds();
    }
    for (const auto& [child, parent] :
         {std::pair(effect.create_table().name(), effect.create_table().parent()),
          {effect.link().table(), effect.link().other()}}) {
      if (!bounds_.contains(child) || !bounds_.contains(parent)) continue;
      raise(used_tags_[parent],
            bounds_[child].first() + bounds_[child].count() - bounds_[parent].first());
    }
    const int last_tag = effect.add().tags().first() + effect.add().tags().count() - 1;
    if (last_tag < kFirstBound) raise(used_tags_[""], last_tag);
    for (const auto& [name, bounds] : bounds_) {
      if (bounds.count() == kPartitionTags && last_tag < bounds.first() + bounds.count())
        raise(used_tags_[name], last_tag - bounds.first());
    }
    const v1::Object& object = effect.create_object();
    if (!object.depends_on().empty() && FindKind(kind)->form == StepKind::Form::kIndex &&
        !AnyGlobalTable(scenario_))
      Remember(kind, {.name = object.name(), .table = object.depends_on(0)});
  };
  for (const v1::Part& part : step.parts()) {
    ForEachRound(part, [&](const v1::Part& round) {
      for (const v1::Effect& effect : round.effects()) reserve(part.kind(), effect);
    });
  }
}

}  // namespace pgresidue
