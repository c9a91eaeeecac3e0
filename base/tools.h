#pragma once

// Finding and running the programs that we need, and small helpers for files.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/guarded_folder.h"
#include "base/process.h"
#include "base/status.h"
#include "base/supervisor.h"

namespace pgresidue {

// $PGRESIDUE_TOOLCHAIN, or an empty path.
std::filesystem::path Toolchain();

// Looks in the toolchain, then on PATH. FAILED_PRECONDITION names a missing program.
absl::StatusOr<std::filesystem::path> FindTool(std::string_view name);

// PATH with the toolchain first, the C locale and options for sanitizers: nothing of the caller's.
Environment CleanEnvironment();

// The same, with what a download needs of the caller's: proxies, CAs, home folder and SSH agent.
Environment NetworkEnvironment();

// Makes libpq, gRPC and our child programs trust the machine's certificates, and not those that the
// toolchain brings, unless $SSL_CERT_FILE names others. No other thread may be running.
void TrustSystemCertificates();

// Removes libpq's PG* variables from this process. No other thread may be running.
void ForgetLibpqEnvironment();

// Runs a program that should succeed and returns its standard output. Otherwise the error has the
// code `on_failure`, and a message of `what`, "failed" and the end of what the program said.
absl::StatusOr<std::string> RunChecked(
    const Program& program, std::string_view what,
    absl::StatusCode on_failure = absl::StatusCode::kUnavailable);

// The error for a program that failed. A full disk or memory is never the input's fault.
absl::Status Failure(absl::StatusCode code, std::string_view what, std::string_view output);

// The last lines of a text, at most 8 KB of them.
std::string LastLines(std::string_view text, int lines);

// The number that a text such as "19devel" starts with, or 0.
int LeadingNumber(const char* text);

// These take anything that cannot be examined to be absent.
bool Exists(const std::filesystem::path& path);
bool IsFolder(const std::filesystem::path& path);
std::vector<std::filesystem::path> ListFolder(const std::filesystem::path& folder);  // Sorted.

bool IsWithin(const std::filesystem::path& path, const std::filesystem::path& folder);

// Creates a folder and its missing parents, all open to everybody whatever the umask.
absl::Status MakeFolders(const std::filesystem::path& folder);

absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to);

void RemoveAll(const std::filesystem::path& path);

struct CopyOptions {
  // Makes the copy this account's alone. Otherwise everybody may read it.
  std::optional<Account> owner;
  // Copies what symbolic links point to, and leaves out those that dangle.
  bool follow_links = false;
  // Makes hard links where it can. Only for files that nobody will change.
  bool share = false;
};

// Copies a file or a whole folder, with modification times, over whatever is there.
absl::Status Copy(const std::filesystem::path& from, const std::filesystem::path& to,
                  const CopyOptions& options = {});

// Whether every user can reach and read it.
bool IsOpenToOthers(const std::filesystem::path& path);

// A new folder that every user can reach, with a path short enough for a socket.
enum class FolderUse { kData, kPrograms };
absl::StatusOr<GuardedFolder> CreateRuntimeFolder(FolderUse use);

// Removes those whose processes were all killed.
void ReclaimRuntimeFolders();

}  // namespace pgresidue
