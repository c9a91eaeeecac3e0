#include "verifier/steer/mutate.h"

#include <algorithm>
#include <ranges>

#include "verifier/generate/arrangements.h"
#include "verifier/generate/from_corpus.h"
#include "verifier/generate/generators.h"
#include "verifier/generate/kinds.h"
#include "verifier/generate/reads.h"
#include "verifier/generate/shapes.h"
#include "verifier/scenario/sql_text.h"
#include "verifier/steer/episodes.h"

namespace pgresidue {
namespace {

// Those of the kept step or, for one such as COMMIT, of the nearest steps before it.
Names SubjectsOf(const v1::KeptScenario& kept) {
  Names names;
  for (int at = kept.step(); at >= 0; --at) {
    const v1::Step& step = kept.scenario().steps(at);
    if (at < kept.step() && step.settled() && !names.empty()) break;
    Names own = NamesIn(step);
    std::erase_if(own, [](const std::string& name) { return name[kNamePrefix.size()] != 't'; });
    names.merge(own);
    if (at == kept.step() && !names.empty()) break;
  }
  return names;
}

// Keeps the last episode, those that use the subjects, and those that make what all these name.
void Slice(std::vector<Episode>& episodes, const Names& subjects, int percent_dropped) {
  std::map<std::string, int> made_by;
  for (const Episode& episode : episodes) {
    for (const std::string& name : episode.names) made_by.emplace(name, episode.first);
  }
  std::set<int> needed = {episodes.back().first};
  for (const Episode& episode : episodes | std::views::reverse) {
    const bool uses_subject = std::ranges::any_of(
        episode.names, [&](const std::string& name) { return subjects.contains(name); });
    // One that names nothing may change a setting.
    const bool matters = episode.names.empty() ? dice::Percent(50) : uses_subject;
    if (!needed.contains(episode.first) && !episode.ends_session &&
        (!matters || dice::Percent(percent_dropped)))
      continue;
    needed.insert(episode.first);
    for (const std::string& name : episode.names) needed.insert(made_by[name]);
  }
  std::erase_if(episodes, [&](const Episode& each) { return !needed.contains(each.first); });
}

// Gives the table one more trait, unless another table's definition depends on its own.
void Reshape(std::vector<Episode>& episodes, const std::string& name, const SearchSpace& space) {
  v1::Part* creation = nullptr;
  for (Episode& episode : episodes) {
    for (v1::Step& step : episode.steps) {
      if (!NamesIn(step).contains(name)) continue;
      for (v1::Part& part : *step.mutable_parts()) {
        for (const v1::Effect& effect : part.effects()) {
          if (!effect.has_create_table() && !effect.has_link()) continue;
          if (effect.create_table().name() != name || part.kind() != "create-table" ||
              step.group() != 0)
            return;
          creation = &part;
        }
      }
    }
  }
  if (creation == nullptr) return;
  v1::Table table = creation->effects(0).create_table();
  if (!IsOrdinary(table) || table.opaque() ||
      std::ranges::any_of(table.shapes(), &v1::Shape::typed))
    return;
  std::vector<const StepKind*> traits;
  for (const StepKind& kind : AllStepKinds()) {
    if (!space.kinds.contains(kind.name)) continue;
    if ((kind.name == "primary-key" && !table.key()) || (kind.name == "toast" && !table.toast()))
      traits.insert(traits.end(), 2, &kind);
    if (kind.form == StepKind::Form::kShape && !ShapeOf(kind).typed() &&
        std::ranges::count(table.shapes(), kind.name, &v1::Shape::kind) == 0)
      traits.push_back(&kind);
  }
  if (traits.empty()) return;
  AddTrait(*dice::Among(traits), table);
  *creation = plain::CreateTable(table);
}

// The kinds of the kept step's episode, up to a few before that step.
std::vector<v1::Step> LeadUpOf(const v1::KeptScenario& kept) {
  constexpr int kMostSteps = 6;
  const auto& steps = kept.scenario().steps();
  int first = kept.step();
  while (first > 0 && !steps[first - 1].settled() && kept.step() - first < kMostSteps) --first;
  return {steps.begin() + first, steps.begin() + kept.step() + 1};
}

// Draws each step's kind anew, so that it fits the table in focus.
void Imitate(Builder& builder, const std::vector<v1::Step>& steps, const std::string& table) {
  for (const v1::Step& step : steps) {
    if (step.parts().empty() || step.form() == v1::Step::FORM_CHECK) continue;
    const v1::Part& part = step.parts(0);
    const StepKind* kind = FindKind(part.kind());
    builder.Focus(table, 95);
    if (plain::IsPlain(part.kind()) && !part.effects().empty() && part.effects(0).has_control()) {
      builder.Append(plain::Control(part.effects(0).control()));
    } else if (kind->weight > 0 && kind->form != StepKind::Form::kDisturbance) {
      AppendByName(builder, kind->name);
    }
  }
}

// Evenly, not by weight, so that each trait of a table has the same chance.
void ChangeDefinition(Builder& builder) {
  std::vector<std::string_view> lots;
  for (const StepKind* kind : builder.kinds()) {
    if (kind->form == StepKind::Form::kIndex) lots.emplace_back("create-index");
    if (kind->role == StepKind::Role::kDefinition && kind->weight > 0) lots.push_back(kind->name);
  }
  const int before = builder.scenario().steps_size();
  for (int draws = 0; draws < 8 && !lots.empty() && builder.scenario().steps_size() == before;
       ++draws)
    AppendByName(builder, dice::Among(lots));
}

void ChangeAndUse(Builder& builder, const std::string& table, const v1::KeptScenario& parent,
                  const v1::KeptScenario& other) {
  builder.Focus(table, 95);
  const int draw = dice::Between(0, 99);
  if (draw < 60) {
    for (int count = dice::Between(1, 3); count > 0; --count) {
      builder.Focus(table, 95);
      ChangeDefinition(builder);
    }
  } else if (draw < 75) {
    Imitate(builder, LeadUpOf(other), table);
  } else if (draw < 85) {
    AppendByName(builder, "surrounded-change");
  } else {
    builder.AppendWriteInBlock();
    AppendAny(builder, [](const StepKind&) { return true; });
  }
  if (dice::Percent(50)) Imitate(builder, LeadUpOf(parent), table);
  builder.Focus(table, 95);
  if (dice::Percent(85)) builder.AppendWriteInBlock();
  if (!builder.Append(plain::Control(v1::Control::COMMAND_COMMIT)))
    builder.Append(plain::Control(v1::Control::COMMAND_ROLLBACK));
  AppendCheck(builder, /*everything=*/false);
  builder.Focus(table, 95);
  if (dice::Percent(30))
    AppendByName(builder, dice::OneOf({"index-scan", "read-catalogs", "prepared-query"}));
  builder.Focus("");
  builder.Settle();
}

// Cuts the kept step's episode just before that step, and returns the step. Nothing, and no change,
// if more may be under way there than the model sees.
std::optional<v1::Step> TakeKeptStep(const v1::KeptScenario& kept, std::vector<Episode>& episodes) {
  std::vector<v1::Step>& steps = episodes.back().steps;
  const int at = kept.step() - episodes.back().first;
  const auto is_plain = [&](const v1::Step& step) {
    return !step.parts().empty() && step.connection() == steps[0].connection() &&
           !step.concurrent() && step.disturbance().empty() &&
           !FindKind(step.parts(0).kind())->Fails();
  };
  if (at < 0 || !std::all_of(steps.begin(), steps.begin() + at + 1, is_plain) ||
      steps[at].group() != 0 || steps[at].parts(0).effects().empty())
    return std::nullopt;
  v1::Step step = steps[at];
  step.clear_settled();
  // A place makes objects of its own, and a disturbance may have the step sent twice.
  step.clear_places();
  steps.resize(at);
  return step;
}

// The last part from the corpus up to the kept step, or else the first; null if it has none.
const v1::Part* NearestOfCorpus(const v1::KeptScenario& kept) {
  const v1::Part* near = nullptr;
  for (int at = 0; at < kept.scenario().steps_size() && (at <= kept.step() || near == nullptr);
       ++at) {
    const auto& parts = kept.scenario().steps(at).parts();
    if (!parts.empty() && std::ranges::count(kCorpusKinds, parts[0].kind()) > 0 &&
        (near == nullptr || !parts[0].source().empty()))
      near = &parts[0];
  }
  return near;
}

v1::Scenario Extend(const v1::KeptScenario& parent, const v1::KeptScenario& other,
                    const SearchSpace& space) {
  const Dialect* const dialect = DialectOf(parent.scenario(), space);
  const Names subjects = SubjectsOf(parent);
  std::vector<Episode> episodes = EpisodesOf(parent.scenario());
  // Which step is a global table's first use matters to an implementation.
  if (dice::Percent(85))
    Slice(episodes, subjects, dialect != nullptr ? 0 : dice::OneOf({0, 0, 30, 70}));
  if (!subjects.empty() && dice::Percent(35)) Reshape(episodes, dice::Among(subjects), space);

  Order order{.global = dialect != nullptr, .inherited = {"create-table"}};
  const auto inherit = [&](const std::vector<v1::Step>& steps) {
    for (const v1::Step& step : steps) {
      for (const std::string_view kind : KindsOf(step)) order.inherited.emplace(kind);
    }
  };
  for (const Episode& episode : episodes) inherit(episode.steps);
  inherit(LeadUpOf(other));
  Builder builder(space, DrawKinds(space, order), dialect);
  const std::optional<v1::Step> kept_step =
      dice::Percent(50) ? TakeKeptStep(parent, episodes) : std::nullopt;
  const bool adopted_all = AdoptEpisodes(builder, episodes, parent.scenario());
  if (builder.scenario().steps().empty()) AppendByName(builder, "small-buffers");
  const auto pick_subject = [&] {
    return builder.Pick(
        [&](const v1::Table& each) { return HoldsRows(each) && subjects.contains(each.name()); });
  };
  if (kept_step && adopted_all) {
    builder.Reserve(*kept_step);
    builder.SwitchTo(kept_step->connection());
    const bool is_control = FindKind(kept_step->parts(0).kind())->role == StepKind::Role::kControl;
    Surround(builder, pick_subject(), [&] {
      if (!is_control) builder.Append(*kept_step);
    });
    builder.Settle();
  }
  for (int rounds = kept_step ? dice::Between(0, 1) : dice::Between(2, 5); rounds > 0; --rounds) {
    std::optional<v1::Table> table = pick_subject();
    if (!table && !builder.PickTarget())
      AppendByName(builder, dialect ? "first-use" : "create-table");
    if (!table) table = builder.PickTarget();
    ChangeAndUse(builder, table ? table->name() : "", parent, other);
  }
  AppendEnding(builder);
  return builder.scenario();
}

}  // namespace

v1::Scenario Mutate(const v1::KeptScenario& parent, const v1::KeptScenario& other, uint64_t seed,
                    int64_t number, const SearchSpace& space) {
  constexpr int kStream = 2;
  const auto mutants = rc::gen::exec([&] {
    if (const v1::Part* near = NearestOfCorpus(parent))
      return BuildFromCorpus(near->kind(), HasOthersGlobalTables(parent.scenario()), space,
                             near->source());
    return Extend(parent, NearestOfCorpus(other) != nullptr ? parent : other, space);
  });
  return Sample(mutants, seed, number, kStream);
}

}  // namespace pgresidue
