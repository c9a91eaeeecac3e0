#include "verifier/probe/varied_settings.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "base/text.h"
#include "profiles/profile.h"

namespace pgresidue {
namespace {

using SettingValues = std::map<std::string, std::vector<std::string>>;

// Each setting that a session can change, with values to try: all of a switch or a choice, and of a
// number the least few and some around the default. A time is left alone, since it may be a
// timeout.
constexpr char kValuesToTry[] = R"(
  SELECT name || '=' || value FROM pg_settings, LATERAL (
    SELECT unnest(enumvals) UNION SELECT unnest('{on,off}'::text[]) WHERE vartype = 'bool' UNION
    SELECT number::text FROM unnest(CASE WHEN vartype IN ('integer', 'real') THEN ARRAY[
      min_val::numeric, min_val::numeric + 1, 0, 1, 2, trunc(boot_val::numeric / 2), boot_val::numeric,
      boot_val::numeric * 4] END) number WHERE number BETWEEN
      CASE WHEN vartype IN ('integer', 'real') THEN greatest(min_val::numeric, -1) END AND
      CASE WHEN vartype IN ('integer', 'real') THEN max_val::numeric END) v (value)
  WHERE context IN ('user', 'superuser') AND coalesce(unit, '') NOT IN ('us', 'ms', 's', 'min')
  ORDER BY 1)";

absl::StatusOr<SettingValues> OwnSettings(ScenarioServer& server, const SessionSettings& own,
                                          const SessionSettings& baselines) {
  SettingValues values;
  if (!server.is_private() || !WhyResultsDiffer(own, baselines).empty()) return values;
  const Reply reply = server.janitor().Query(kValuesToTry);
  RETURN_IF_ERROR(Require(reply, "reading the server's settings"));
  for (const std::string& row : reply.rows) {
    const std::pair<std::string, std::string> entry = absl::StrSplit(row, absl::MaxSplits('=', 1));
    if (!baselines.contains(entry.first)) values[entry.first].push_back(entry.second);
  }
  for (const Profile::Trace* trace : PartsOf(&Profile::trace))
    values.erase(std::string(trace->setting));
  return values;
}

// The answers to setting each value. An error is a refusal, but a crash or hang is not.
absl::StatusOr<std::vector<Answer>> TryValues(Prober& prober, const std::string& name,
                                              const std::vector<std::string>& values,
                                              const std::function<void(const Answer&)>& suspect) {
  std::vector<Probe> probes;
  probes.reserve(values.size());
  for (const std::string& value : values) {
    probes.push_back(
        {"setting", absl::Substitute("SELECT current_setting($0); SELECT set_config($0, $1, true)",
                                     SqlLiteral(name), SqlLiteral(value))});
  }
  ASSIGN_OR_RETURN(std::vector<Answer> answers, prober.Ask(probes));
  for (Answer& answer : answers) {
    std::erase_if(answer.violations,
                  [](const Counterexample& each) { return !each.violation.IsCrashOrHang(); });
    suspect(answer);
  }
  return answers;
}

}  // namespace

bool IsFixed(const v1::Subject& subject, std::string_view setting) {
  const auto has_name = [&](const v1::Setting& each) {
    return absl::EqualsIgnoreCase(each.name(), setting);
  };
  return absl::c_any_of(subject.target_settings(), has_name) ||
         absl::c_any_of(subject.shared_settings(), has_name);
}

absl::Status ProbeSettings(ScenarioServer& server, Prober& prober, const v1::Subject& subject,
                           const v1::Verification& options, const Abilities* baseline,
                           const std::function<void(const Answer&)>& suspect, Abilities& found) {
  SettingValues& varied = found.space.varied_settings;
  SettingValues own;
  if (baseline != nullptr) {
    ASSIGN_OR_RETURN(own, OwnSettings(server, found.settings, baseline->settings));
  }
  SettingValues offered;
  for (const Profile& each : AllProfiles())
    offered.insert(each.settings.begin(), each.settings.end());
  offered.insert(own.begin(), own.end());
  for (const auto& [name, values] : offered) {
    if (IsFixed(subject, name) || !found.settings.contains(name)) continue;
    ASSIGN_OR_RETURN(const std::vector<Answer> answers, TryValues(prober, name, values, suspect));
    for (size_t i = 0; i < values.size(); ++i) {
      if (answers[i].ok()) varied[name].push_back(values[i]);
    }
    if (own.contains(name) && varied.contains(name) && found.space.kinds.contains("setting"))
      found.evidence.add_own_settings_varied(name);
  }
  for (const v1::VariedSetting& setting : options.vary()) {
    const std::vector<std::string> values(setting.values().begin(), setting.values().end());
    ASSIGN_OR_RETURN(const std::vector<Answer> answers,
                     TryValues(prober, setting.name(), values, suspect));
    for (size_t i = 0; i < values.size(); ++i) {
      const std::optional<Outcome>& outcome = answers[i].outcome;
      if (!outcome || outcome->ok() || outcome->end != Outcome::End::kAnswered) continue;
      return absl::InvalidArgumentError(
          absl::Substitute("--vary $0: a session of the target cannot set it to '$1': $2",
                           setting.name(), values[i], outcome->message));
    }
    varied[setting.name()] = values;
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
