#pragma once

// Checksummed downloads of PostgreSQL's releases and of Debian's packages.

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace pgresidue {

struct Download {
  std::filesystem::path file;
  std::string origin;  // For people.
  std::string sha256;
};

// A major version, with the minor release that we test with if there is one.
struct Release {
  int major = 0;
  std::string version;
  std::string sha256;
};

Release PinnedRelease(int major);

// The repositories of this machine's apt that are Debian's own, and then those that may be.
absl::StatusOr<std::vector<std::string>> DebianMirrors();

// Gets a release's tarball into `folder`, unless CACHE/downloads has it. It takes the pinned minor
// release from Debian or else postgresql.org ($PGRESIDUE_POSTGRES_URL stands in for that), and
// failing both, the one in Debian's signed index. UNAVAILABLE says why each route failed.
absl::StatusOr<Download> DownloadRelease(const Release& release, const std::filesystem::path& cache,
                                         const std::filesystem::path& folder);

// For a process without the network: from now on, DownloadRelease returns the error that `instead`
// gives for the major version.
void ReplaceReleaseDownloads(std::function<absl::Status(int major)> instead);

// Gets the binary package with this checksum from CACHE/downloads or the machine's Debian mirror.
absl::StatusOr<Download> DownloadPackage(std::string_view package, std::string_view sha256,
                                         const std::filesystem::path& cache,
                                         const std::filesystem::path& folder);

// A URL or text without the user names, passwords and queries of the URLs in it.
std::string WithoutCredentials(std::string_view text);

}  // namespace pgresidue
