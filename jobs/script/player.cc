#include "jobs/script/player.h"

#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text.h"
#include "base/tools.h"
#include "jobs/script/output_files.h"
#include "postgres/client/crash_log.h"
#include "postgres/client/psql.h"
#include "postgres/scripts/includes.h"
#include "postgres/scripts/meta_commands.h"

namespace pgresidue {
namespace {

// Has each \connect run a file afterwards, on the same line so that no line's number changes.
std::string IncludeAfterConnect(std::string_view script, const std::string& file) {
  return RewriteMetaCommands(script, [&](const std::string& line) {
    const std::string command = line.substr(0, line.find(' '));
    return command == "\\c" || command == "\\connect" ? line + " \\i " + file : line;
  });
}

// A running server has no log for us, and psql has files of its own.
absl::Status CheckForFullMachine(std::string_view output) {
  for (const std::string_view line : absl::StrSplit(output, '\n')) {
    if (!line.starts_with("psql:")) continue;
    absl::Status failure = Failure(absl::StatusCode::kUnknown, "the script", line);
    if (absl::IsResourceExhausted(failure)) return failure;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> TakeCrashLog(Server& server, bool lost_connection) {
  constexpr std::string_view kDiskFull = "53100";
  if (!server.is_private()) return "";
  std::string log;
  // The postmaster reports a crash a moment after the client sees it.
  for (int attempt = 0; attempt < (lost_connection ? 20 : 2); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
    log += server.TakeLog();
    if (ReportsDeath(log)) break;
  }
  for (const Complaint& complaint : ComplaintsInLog(log)) {
    if (complaint.sqlstate == kDiskFull)
      return absl::ResourceExhaustedError("the disk is full: " + ValidUtf8(complaint.message, 400));
  }
  return CrashInLog(log).empty() ? "" : log;
}

std::string Scripts::AllText() const {
  return absl::StrJoin(files, "\n;\n",
                       [](std::string* out, const File& file) { out->append(file.text); });
}

// No path starts another, since psql's messages are searched for them.
std::string Player::PathOf(size_t file) const {
  return folder_.path() / absl::StrCat(file, ".sql");
}

absl::StatusOr<Player> Player::Create(Options options) {
  ASSIGN_OR_RETURN(GuardedFolder folder, CreateRuntimeFolder(FolderUse::kData));
  const std::filesystem::path session = folder.path() / "session";
  const bool has_session_sql = !options.session_sql.empty();
  RETURN_IF_ERROR(WriteFile(
      session, absl::StrCat("\\set SINGLESTEP off\n", absl::StrJoin(options.session_sql, "\n;\n"),
                            has_session_sql ? "\n;\n" : "", "\\set SINGLESTEP on\n")));
  RETURN_IF_ERROR(WriteFile(folder.path() / "end", kCloseOutputFile));
  Player player(std::move(options), std::move(folder));
  const Scripts& scripts = player.options_.scripts;
  std::map<std::filesystem::path, size_t> numbers;
  for (size_t i = 0; i < scripts.files.size(); ++i) {
    numbers.emplace(
        (std::filesystem::path(scripts.folder) / scripts.files[i].name).lexically_normal(), i);
  }
  for (size_t i = 0; i < scripts.files.size(); ++i) {
    const std::string text = ReplaceIncludes(
        EchoOutputFiles(scripts.files[i].text), scripts.files[i].name, scripts.folder,
        [&](const std::filesystem::path& path) -> std::optional<std::string> {
          const auto found = numbers.find(path);
          if (found == numbers.end()) return std::nullopt;
          return absl::StrCat("\\echo ", kFileMark, found->second, " \\i '",
                              player.PathOf(found->second), "' \\echo ", kFileMark, i, " \\\\");
        });
    RETURN_IF_ERROR(
        WriteFile(player.PathOf(i), has_session_sql ? IncludeAfterConnect(text, session) : text));
  }
  return player;
}

absl::StatusOr<Playback> Player::Play(Server& server, std::chrono::milliseconds timeout,
                                      std::string_view connection_options,
                                      const std::filesystem::path& relay) const {
  const auto start = std::chrono::steady_clock::now();
  const std::string session = folder_.path() / "session";
  // In single-step mode psql frames each statement that it sends, and with no input it never waits.
  std::vector<std::string> arguments = {"--no-align", "-v", "ON_ERROR_STOP=1", "-v",
                                        "pgresidue_o="};
  std::vector<std::pair<std::string, std::string>> names = {{session, "session SQL"}};
  for (int i = 0; i < std::ssize(options_.scripts.files); ++i) {
    names.emplace_back(PathOf(i), options_.scripts.files[i].name);
    if (i >= options_.scripts.played) continue;
    if (i > 0)
      arguments.insert(arguments.end(),
                       {"-c", "\\connect", "-c", absl::StrCat("\\echo ", kFileMark, i)});
    arguments.insert(arguments.end(),
                     {"-f", session, "-c", "\\unset ON_ERROR_STOP", "-f", PathOf(i)});
  }
  // The exit code is that of the last file, so this one comes only where it is needed.
  if (const std::string text = options_.scripts.AllText();
      absl::StrContains(EchoOutputFiles(text), kCloseOutputFile))
    arguments.insert(arguments.end(), {"-f", folder_.path() / "end"});
  ConnectionParameters parameters = server.parameters();
  if (!relay.empty()) parameters["host"] = relay;
  ASSIGN_OR_RETURN(const ProcessResult run, RunPsqlWith(options_.psql, parameters, arguments,
                                                        {.timeout = timeout}, connection_options));
  const std::string output = absl::StrReplaceAll(run.output, names);
  Playback playback = {.transcript = ParseTranscript(output),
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
  ASSIGN_OR_RETURN(playback.crash_log, TakeCrashLog(server, run.exit_code == 2));
  RETURN_IF_ERROR(CheckForFullMachine(output));
  return playback;
}

}  // namespace pgresidue
