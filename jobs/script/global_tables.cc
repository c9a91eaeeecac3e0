#include "jobs/script/global_tables.h"

#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"
#include "jobs/script/purpose.h"
#include "verifier/execute/scenario_server.h"

namespace pgresidue {

absl::StatusOr<GlobalSupport> ProbeGlobalSupport(Server& server, Player::Options player) {
  GlobalSupport support;
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, server.Connect());
  ASSIGN_OR_RETURN(const ShippedExtension* extension,
                   FindExtension(*connection, "SELECT extname FROM pg_extension"));
  if (extension != nullptr && server.is_private()) {
    support.connection_options = "-c session_preload_libraries=" + extension->name;
  }
  // `cleanup` knows a table by such a name.
  const std::string table =
      absl::StrFormat("pgresidue_%08x_probe_global", std::random_device()() >> 1);
  const std::string text = player.scripts.AllText();
  const std::string script = absl::Substitute(
      "$2CREATE $0 TEMPORARY TABLE $1 (id int) ON COMMIT PRESERVE ROWS;\n\\connect\n"
      "$2SELECT id FROM $1;\n\\connect\n$2DROP TABLE IF EXISTS $1;\n",
      GlobalKeywordIn(text), table,
      extension != nullptr && Loads(text, extension->name) ? "LOAD '" + extension->name + "';\n"
                                                           : "");
  player.scripts = {.files = {{"the probe for global tables", script}}};
  ASSIGN_OR_RETURN(const Player probe, Player::Create(std::move(player)));
  ASSIGN_OR_RETURN(const Playback playback,
                   probe.Play(server, std::chrono::minutes(1), support.connection_options));
  for (const StatementResult& entry : playback.transcript) {
    support.is_global |= entry.sql.starts_with("SELECT id") && entry.output.starts_with("id\n");
  }
  if (server.is_private()) RETURN_IF_ERROR(server.Renew());
  return support;
}

}  // namespace pgresidue
