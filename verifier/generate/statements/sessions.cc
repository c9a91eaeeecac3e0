// Connections that come and go, DISCARD, and settings that change in mid-session.

#include "verifier/generate/statements/sessions.h"

#include "base/text.h"
#include "profiles/profile.h"

namespace pgresidue {
namespace {

// The connection that is left may be in the middle of a transaction.
void SwitchConnection(Builder& builder) {
  const std::vector<int> open = builder.OpenConnections();
  if (open.empty()) return;
  const bool room = std::ssize(open) < builder.space().max_connections;
  builder.SwitchTo(room && (open.size() == 1 || dice::Percent(20)) ? builder.NewConnection()
                                                                   : dice::Among(open));
}

void Reconnect(Builder& builder) {
  if (builder.Append(MakeStep({}, v1::Step::FORM_DISCONNECT)))
    builder.SwitchTo(builder.NewConnection());
}

// One that may be undone while global tables are in use is the business of "undone-discard".
void DiscardTemp(Builder& builder) {
  if (builder.Idle() || !builder.Pick(IsGlobal))
    builder.Append(plain::Control(v1::Control::COMMAND_DISCARD));
}

void DiscardAll(Builder& builder) {
  builder.Append(MakePart(
      "discard-all", "DISCARD ALL",
      {effect::Need(v1::Need::CONDITION_NO_BLOCK), effect::Control(v1::Control::COMMAND_DISCARD)}));
}

void DiscardPlans(Builder& builder) { builder.Append(MakePart("discard-plans", "DISCARD PLANS")); }

// It does nothing on a server that lacks the setting, so the baseline can run the same scenario.
std::string SetIfPresent(std::string_view name, std::string_view value, bool local) {
  return absl::Substitute(
      "SELECT set_config($0, $1, $2) WHERE current_setting($0, true) IS NOT NULL", SqlLiteral(name),
      SqlLiteral(value), local);
}

void Set(Builder& builder, const std::string& name, const std::string& value) {
  const bool local = !builder.Idle() && dice::Percent(50);
  builder.Append(MakePart("setting", SetIfPresent(name, value, local), {effect::Define(name)}));
}

// Mostly it changes again after a write, which the server must not then forget.
void VarySetting(Builder& builder) {
  if (builder.space().varied_settings.empty()) return;
  const auto& [name, values] = dice::Among(builder.space().varied_settings);
  const std::string first = dice::Among(values);
  Set(builder, name, first);
  std::vector<std::string> others(values.begin(), values.end());
  std::erase(others, first);
  if (!others.empty() && dice::Percent(70) && builder.AppendWriteInBlock())
    Set(builder, name, dice::Among(others));
}

// One that the server's configuration sets is left as it is.
void VaryServerSetting(Builder& builder) {
  static const std::map<std::string_view, std::vector<std::string_view>> settings = {
      {"effective_io_concurrency", {"0", "64"}},
      {"io_combine_limit", {"1", "4"}},
      {"maintenance_io_concurrency", {"0", "64"}},
      {"max_parallel_maintenance_workers", {"0", "4"}},
      {"min_parallel_table_scan_size", {"0"}},
      {"parallel_setup_cost", {"0"}},
      {"plan_cache_mode", {"force_generic_plan", "force_custom_plan"}},
      {"track_io_timing", {"on"}},
      {"work_mem", {"64"}},
  };
  const auto& [name, values] = dice::Among(settings);
  builder.Append(
      MakePart("server-setting",
               absl::Substitute(
                   "SELECT set_config(name, '$1', false) FROM pg_settings WHERE name = '$0' AND "
                   "source IN ('default', 'session') AND (context = 'user' OR "
                   "current_setting('is_superuser')::bool)",
                   name, dice::Among(values))));
}

// The server refuses the setting once the session has used a local buffer.
constexpr std::string_view kFewestBuffers =
    "DO $d$BEGIN SET temp_buffers = 100; EXCEPTION WHEN invalid_parameter_value THEN END$d$";

void ShrinkBuffers(Builder& builder) {
  builder.Append(MakePart("small-buffers", std::string(kFewestBuffers)));
}

// A table's pages leave the buffers before its commit and after it, so that the truncation must get
// to the files. A page outlasts at most five turns of the clock sweep, and the filler makes seven.
void EvictBuffers(Builder& builder) {
  if (!builder.space().local_tables || !builder.HasRoom(1)) return;
  constexpr std::string_view kKind = "evicted-buffers";
  v1::Table table;
  table.set_name(builder.NewName("t"));
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  table.set_key(true);
  const int tag = builder.NewTags(table, 2);
  const int self = builder.NewConnection();
  const std::string filler = builder.NewName("t");
  const v1::Step evict =
      On(self, MakePart(kKind, absl::Substitute(
                                   "DO $$d$$BEGIN CREATE TEMP TABLE $0 WITH (fillfactor = 10) AS "
                                   "SELECT repeat('x', 500) FROM "
                                   "generate_series(1, 700); DROP TABLE $0; END$$d$$",
                                   filler)));
  builder.AppendGroup({
      On(self, MakePart(kKind, std::string(kFewestBuffers))),
      On(self, plain::CreateTable(table)),
      On(self, plain::Control(v1::Control::COMMAND_BEGIN)),
      On(self, plain::Insert(table.name(), tag)),
      evict,
      On(self, plain::Control(v1::Control::COMMAND_COMMIT)),
      evict,
      On(self, plain::Insert(table.name(), tag + 1)),
      On(self, plain::Select(table.name())),
      Disconnect(self),
  });
}

// A parallel worker runs the commit code too, in the middle of the leader's transaction.
void QueryInParallel(Builder& builder) {
  if (builder.Idle()) return;
  builder.Append(MakePart("parallel-query",
                          "DO $p$BEGIN PERFORM set_config(name, 'on', true) FROM pg_settings "
                          "WHERE name IN ('debug_parallel_query', 'force_parallel_mode'); "
                          "PERFORM count(*) FROM pg_am; "
                          "PERFORM set_config(name, 'off', true) FROM pg_settings "
                          "WHERE name IN ('debug_parallel_query', 'force_parallel_mode'); END$p$"));
}

}  // namespace

void StartTraces(Builder& builder) {
  for (const Profile::Trace* trace : PartsOf(&Profile::trace)) {
    if (!builder.On(trace->step_kind)) continue;
    builder.Append(MakePart(trace->step_kind, SetIfPresent(trace->setting, "on", false)));
  }
}

std::vector<StepKind> SessionSteps() {
  std::vector<StepKind> kinds = {
      {.name = "second-connection",
       .weight = 7,
       .percent_on = 15,
       .append = SwitchConnection,
       .arranges = true},
      {.name = "reconnect", .weight = 2, .percent_on = 12, .append = Reconnect},
      {.name = "discard-temp", .weight = 2, .percent_on = 18, .append = DiscardTemp},
      {.name = "discard-all", .weight = 4, .percent_on = 14, .append = DiscardAll},
      {.name = "discard-plans", .weight = 2, .percent_on = 10, .append = DiscardPlans},
      {.name = "server-setting", .weight = 6, .percent_on = 15, .append = VaryServerSetting},
      {.name = "small-buffers",
       .weight = 1,
       .percent_on = 20,
       .append = ShrinkBuffers,
       .sets = "temp_buffers"},
      {.name = "evicted-buffers",
       .weight = 2,
       .percent_on = 5,
       .append = EvictBuffers,
       .sets = "temp_buffers"},
      {.name = "setting", .weight = 14, .percent_on = 40, .append = VarySetting},
  };
  for (const Profile::Trace* trace : PartsOf(&Profile::trace)) {
    kinds.push_back({.name = trace->step_kind,
                     .probe = trace->probe,
                     .percent_on = 40,
                     .sets = trace->setting,
                     .optional = true});
  }
  kinds.push_back({.name = "parallel-query",
                   .weight = 2,
                   .percent_on = 5,
                   .append = QueryInParallel,
                   .sets = "debug_parallel_query"});
  return kinds;
}

}  // namespace pgresidue
