#include "verifier/execute/settings.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"

namespace pgresidue {
namespace {

struct Unsuitable {
  const char* name;
  std::string_view value;
  std::string_view effect;
  std::string_view better;
};

constexpr auto kUnsuitable = std::to_array<Unsuitable>({
    {"session_replication_role", "replica", "triggers, rules and foreign keys do not fire",
     "origin"},
    {"default_transaction_read_only", "on", "no table can be created", "off"},
    {"exit_on_error", "on", "every error ends its session", "off"},
});

}  // namespace

absl::StatusOr<SessionSettings> ReadSessionSettings(ScenarioServer& server) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> session,
                   server.OpenSession(/*loads_extension=*/false));
  const Reply reply = session->Query(
      "SELECT name || '=' || setting FROM pg_settings UNION ALL SELECT 'collation=' || datcollate "
      "FROM pg_database WHERE datname = current_database()");
  RETURN_IF_ERROR(Require(reply, "reading the server's settings"));
  session->Close(std::chrono::seconds(3));
  SessionSettings settings;
  for (const std::string& row : reply.rows) {
    settings.insert(absl::StrSplit(row, absl::MaxSplits('=', 1)));
  }
  return settings;
}

absl::Status CheckSuitable(const SessionSettings& settings) {
  for (const Unsuitable& each : kUnsuitable) {
    const auto found = settings.find(each.name);
    if (found == settings.end() || found->second != each.value) continue;
    return absl::FailedPreconditionError(
        absl::Substitute("the server's sessions have $0 = $1, so $2; change that, or add "
                         "--session-sql \"SET $0 = $3\"",
                         each.name, each.value, each.effect, each.better));
  }
  return absl::OkStatus();
}

std::string WhyResultsDiffer(const SessionSettings& one, const SessionSettings& other) {
  const auto value = [](const SessionSettings& settings, const std::string& name) {
    return settings.contains(name) ? settings.at(name) : "";
  };
  constexpr int kMinorDigits = 4;
  const auto major = [&](const SessionSettings& settings) {
    const std::string number = value(settings, "server_version_num");
    return number.substr(0, number.size() - std::min<size_t>(number.size(), kMinorDigits));
  };
  if (major(one) != major(other)) return "they are of different major versions";
  for (const char* name :
       {"collation", "server_encoding", "client_encoding", "TimeZone", "DateStyle", "IntervalStyle",
        "extra_float_digits", "bytea_output", "lc_monetary", "lc_numeric", "lc_time", "block_size",
        "default_text_search_config", "default_table_access_method", "default_statistics_target",
        "default_toast_compression", "max_prepared_transactions", "standard_conforming_strings"}) {
    if (value(one, name) != value(other, name)) return absl::StrCat("they differ in ", name);
  }
  return "";
}

std::string Changes(const SessionSettings& before, const SessionSettings& after) {
  std::string changes;
  // A pooler's session may have more, from libraries that it has loaded. Values are left out: some
  // are commands or connection strings, with secrets.
  for (const auto& [name, value] : before) {
    const auto now = after.find(name);
    if (now == after.end() || now->second == value) continue;
    absl::StrAppend(&changes, changes.empty() ? "" : ", ", name);
  }
  return changes;
}

}  // namespace pgresidue
