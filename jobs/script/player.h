#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/guarded_folder.h"
#include "base/status.h"
#include "jobs/script/transcript.h"
#include "postgres/client/server.h"

namespace pgresidue {

// One run of a script on one server.
struct Playback {
  Transcript transcript;
  int exit_code = 0;  // psql's.
  bool timed_out = false;
  bool output_overflowed = false;
  std::string crash_log;  // Empty unless a private server crashed.
  std::chrono::milliseconds duration{};
};

// What a private server has logged lately, if that shows a crash. RESOURCE_EXHAUSTED if it shows a
// full disk.
absl::StatusOr<std::string> TakeCrashLog(Server& server, bool lost_connection);

// A workload's files, as plain UTF-8 with LF.
struct Scripts {
  struct File {
    std::string name;
    std::string text;
  };

  // The first `played` run in order. The others are there to be included.
  std::vector<File> files;
  int played = 1;
  std::string folder;

  std::string AllText() const;
};

// Runs scripts through one psql, so that any server's results come in the same form.
class Player {
 public:
  struct Options {
    Scripts scripts;
    std::vector<std::string> session_sql;
    std::filesystem::path psql;
  };

  static absl::StatusOr<Player> Create(Options options);

  // INVALID_ARGUMENT if the server refuses the session SQL. An error in the script is a result,
  // unless the disk or the memory was full, which is RESOURCE_EXHAUSTED.
  // With `relay`, psql connects to the socket in that folder instead.
  absl::StatusOr<Playback> Play(Server& server, std::chrono::milliseconds timeout,
                                std::string_view connection_options,
                                const std::filesystem::path& relay = {}) const;

 private:
  Player(Options options, GuardedFolder folder)
      : options_(std::move(options)), folder_(std::move(folder)) {}

  std::string PathOf(size_t file) const;

  Options options_;
  GuardedFolder folder_;
};

}  // namespace pgresidue
