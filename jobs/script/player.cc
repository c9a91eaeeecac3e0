#include "jobs/script/player.h"

#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/client/crash_log.h"
#include "postgres/client/psql.h"

namespace pgresidue {
namespace {

// Has each \connect run a file afterwards, on the same line so that no line's number changes.
std::string IncludeAfterConnect(std::string_view script, const std::string& file) {
  std::string result;
  for (const std::string_view line : absl::StrSplit(script, '\n')) {
    const std::string_view text = absl::StripAsciiWhitespace(line);
    const std::string_view command = text.substr(0, text.find(' '));
    const bool connects = command == "\\c" || command == "\\connect";
    absl::StrAppend(&result, line, connects ? " \\i " + file : "", "\n");
  }
  return result;
}

std::string CrashLog(Server& server, bool lost_connection) {
  if (!server.is_private()) return "";
  std::string log;
  // The postmaster reports a crash a moment after the client sees it.
  for (int attempt = 0; attempt < (lost_connection ? 20 : 2); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
    log += server.TakeLog();
    if (ReportsDeath(log)) break;
  }
  return CrashInLog(log).empty() ? "" : LastLines(log, 60);
}

}  // namespace

absl::StatusOr<Player> Player::Create(Options options) {
  ASSIGN_OR_RETURN(GuardedFolder folder, CreateRuntimeFolder(FolderUse::kData));
  const std::filesystem::path session = folder.path() / "session";
  RETURN_IF_ERROR(WriteFile(
      session, absl::StrCat("\\set SINGLESTEP off\n", absl::StrJoin(options.session_sql, "\n;\n"),
                            options.session_sql.empty() ? "" : "\n;\n", "\\set SINGLESTEP on\n")));
  RETURN_IF_ERROR(WriteFile(
      folder.path() / "script",
      options.session_sql.empty() ? options.script : IncludeAfterConnect(options.script, session)));
  return Player(std::move(options), std::move(folder));
}

absl::StatusOr<Playback> Player::Play(Server& server, std::chrono::milliseconds timeout,
                                      std::string_view connection_options) const {
  const auto start = std::chrono::steady_clock::now();
  // In single-step mode psql frames each statement that it sends, and with no input it never waits.
  ASSIGN_OR_RETURN(
      const ProcessResult run,
      RunPsqlWith(options_.psql, server.parameters(),
                  {"--no-align", "-v", "ON_ERROR_STOP=1", "-f", folder_.path() / "session", "-c",
                   "\\unset ON_ERROR_STOP", "-f", folder_.path() / "script"},
                  {.timeout = timeout}, connection_options));
  Playback playback = {.transcript = ParseTranscript(absl::StrReplaceAll(
                           run.output, {{(folder_.path() / "script").string(), options_.name},
                                        {(folder_.path() / "session").string(), "session SQL"}})),
                       .exit_code = run.exit_code,
                       .timed_out = run.timed_out,
                       .output_overflowed = run.output_overflowed,
                       .duration = std::chrono::duration_cast<std::chrono::milliseconds>(
                           std::chrono::steady_clock::now() - start)};
  const std::string& opening = playback.transcript[0].output;
  if (playback.transcript.size() == 1 && run.exit_code == 3 &&
      absl::StrContains(opening, "session SQL:")) {
    return absl::InvalidArgumentError("the session SQL failed: " + LastLines(opening, 5));
  }
  if (opening.starts_with("psql: error: ")) return absl::UnavailableError(opening);
  playback.crash_log = CrashLog(server, run.exit_code == 2);
  return playback;
}

}  // namespace pgresidue
