#include "postgres/cluster/configuration.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "postgres/client/crash_log.h"

namespace pgresidue {

bool HoldsAutovacuumBack(const ClusterPlan& plan) {
  return !plan.stock_settings && std::ranges::none_of(plan.settings, [](const auto& setting) {
    return absl::EqualsIgnoreCase(setting.first, "autovacuum") ||
           absl::EqualsIgnoreCase(setting.first, "track_counts");
  });
}

std::string Configuration(const ClusterPlan& plan, const std::filesystem::path& folder) {
  Settings settings = {
      {"listen_addresses", ""},
      {"port", "5432"},
      {"unix_socket_directories", folder},
      {"logging_collector", "off"},
      {"log_destination", "stderr"},
      {"lc_messages", "C"},
      {"fsync", "off"},
      // The other kinds outlive a killed server.
      {"dynamic_shared_memory_type", "mmap"},
  };
  if (!plan.stock_settings) {
    settings.insert(settings.end(),
                    {{HoldsAutovacuumBack(plan) ? "track_counts" : "autovacuum", "off"},
                     {"full_page_writes", "off"},
                     {"shared_buffers", "32MB"},
                     {"max_connections", "50"},
                     {"max_prepared_transactions", "4"},
                     // The lock table then holds over 80,000 objects.
                     {"max_locks_per_transaction", "1536"},
                     {"deadlock_timeout", "100ms"},
                     {"log_checkpoints", "off"},
                     {"log_line_prefix", kLogLinePrefix},
                     {"log_min_error_statement", "panic"}});
    if (plan.install.major >= 11) settings.emplace_back("jit", "off");
  }
  settings.insert(settings.end(), plan.settings.begin(), plan.settings.end());
  std::string text;
  for (const auto& [name, value] : settings) {
    absl::StrAppend(
        &text, name, " = '",
        absl::StrReplaceAll(value, {{"'", "''"}, {"\\", "\\\\"}, {"\n", "\\n"}, {"\r", "\\r"}}),
        "'\n");
  }
  return text;
}

}  // namespace pgresidue
