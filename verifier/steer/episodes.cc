#include "verifier/steer/episodes.h"

#include <algorithm>

#include "verifier/scenario/sql_text.h"

namespace pgresidue {

std::vector<Episode> EpisodesOf(const v1::Scenario& scenario) {
  std::vector<Episode> episodes;
  std::map<int, int> opened_at;
  for (int i = 0; i < scenario.steps_size(); ++i) {
    const v1::Step& step = scenario.steps(i);
    if (i == 0 || scenario.steps(i - 1).settled()) episodes.push_back({.first = i});
    Episode& episode = episodes.back();
    episode.steps.push_back(step);
    if (step.form() != v1::Step::FORM_CHECK) episode.names.merge(NamesIn(step));
    const int opened = opened_at.emplace(step.connection(), i).first->second;
    episode.ends_session |=
        step.form() == v1::Step::FORM_DISCONNECT && (opened < episode.first || step.restart());
  }
  return episodes;
}

bool AdoptEpisodes(Builder& builder, const std::vector<Episode>& episodes,
                   const v1::Scenario& whole) {
  std::map<std::string, int> made_by;
  for (const Episode& episode : EpisodesOf(whole)) {
    for (const std::string& name : episode.names) made_by.emplace(name, episode.first);
  }
  std::set<int> adopted;
  for (const Episode& episode : episodes) {
    const bool has_all = std::ranges::all_of(episode.names, [&](const std::string& name) {
      return made_by[name] == episode.first || adopted.contains(made_by[name]);
    });
    if (has_all && builder.Adopt(episode.steps)) {
      adopted.insert(episode.first);
    } else if (episode.ends_session) {
      return false;
    }
  }
  return !episodes.empty() && adopted.contains(episodes.back().first);
}

const Dialect* DialectOf(const v1::Scenario& scenario, const SearchSpace& space) {
  const std::optional<v1::Table> table = AnyGlobalTable(scenario);
  const auto dialect =
      std::ranges::find(space.dialects, table && table->native(), &Dialect::native);
  return table && dialect != space.dialects.end() ? &*dialect : nullptr;
}

std::optional<Remainder> RemainderOf(const v1::Scenario& scenario, int step,
                                     const std::string& wrong_table, const SearchSpace& space) {
  std::vector<Episode> kept;
  size_t earlier = 0;
  for (Episode& episode : EpisodesOf(scenario)) {
    const bool is_later = episode.first > step;
    const bool has_step = !is_later && step < episode.first + std::ssize(episode.steps);
    if (!has_step && !episode.names.contains(wrong_table)) {
      kept.push_back(std::move(episode));
      earlier += is_later ? 0 : 1;
    } else if (episode.ends_session) {
      break;
    }
  }
  const auto adopt = [&](size_t count) {
    Builder builder(space, {}, DialectOf(scenario, space));
    AdoptEpisodes(builder, {kept.begin(), kept.begin() + static_cast<ptrdiff_t>(count)}, scenario);
    return builder.scenario();
  };
  Remainder remainder{adopt(kept.size()), adopt(earlier).steps_size()};
  if (remainder.scenario.steps_size() == remainder.first_new) return std::nullopt;
  return remainder;
}

}  // namespace pgresidue
