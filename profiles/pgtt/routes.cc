#include "profiles/pgtt/routes.h"

#include <elf.h>
#include <gnu/libc-version.h>

#include <cstdlib>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/tools.h"
#include "postgres/build/extension.h"
#include "postgres/source/archive.h"
#include "postgres/source/download.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

using Filler = std::function<absl::Status(const fs::path&)>;

constexpr const char* kRelease = "https://github.com/darold/pgtt.git#v4.6";
// Of the release's files, as Source::sha256 has it.
constexpr std::string_view kTreeSha256 =
    "e6bba32a50dd93f0635fb561cd0e3225503ed784bff2b483a4689c0e8d43766e";
constexpr std::string_view kPackageSha256 =
    "f02a6859a7291b49de55c115c206463e845f83b825390ad57f0c00fb8a6d84e5";

// The library wants glibc 2.38 for strlcpy alone, which a server built for an older glibc exports
// itself. This makes that need weak and the symbol unversioned. Its checksum vouches for its
// layout.
void RelaxGlibc(std::string& library) {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(library.data());
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(&library[header->e_shoff]);
  const auto find = [&](Elf64_Word type) {
    const Elf64_Shdr* section = sections;
    while (section->sh_type != type) ++section;
    return section;
  };
  const Elf64_Shdr* needs = find(SHT_GNU_verneed);
  const Elf64_Shdr* symbols = find(SHT_GNU_versym);
  const char* names = &library[sections[needs->sh_link].sh_offset];
  const auto* libc = reinterpret_cast<const Elf64_Verneed*>(&library[needs->sh_offset]);
  auto* versions = reinterpret_cast<Elf64_Vernaux*>(&library[needs->sh_offset + libc->vn_aux]);
  auto* uses = reinterpret_cast<Elf64_Versym*>(&library[symbols->sh_offset]);
  for (Elf64_Vernaux* version = versions; version != versions + libc->vn_cnt; ++version) {
    if (std::strcmp(names + version->vna_name, "GLIBC_2.38") != 0) continue;
    version->vna_flags |= VER_FLG_WEAK;
    for (std::size_t index = 0; index < symbols->sh_size / sizeof *uses; ++index) {
      if (uses[index] == version->vna_other) uses[index] = VER_NDX_GLOBAL;
    }
  }
}

// The download with this checksum. If `place` cannot be reached, it is left alone for an hour.
absl::StatusOr<CacheEntry> Downloaded(std::string_view sha256, std::string_view place,
                                      const fs::path& cache, Reporter& reporter,
                                      const Filler& fetch) {
  ASSIGN_OR_RETURN(CacheEntry entry, CacheEntry::Open(cache, "sources", CacheKey({sha256})));
  const fs::path failure = cache / ("pgtt-download-failure-" + CacheKey({place}));
  RETURN_IF_ERROR(entry.Fill(kPinnedPgtt, [&](const fs::path& folder) {
    std::error_code absent;
    const auto failed_at = fs::last_write_time(failure, absent);
    if (!absent && fs::file_time_type::clock::now() - failed_at < std::chrono::hours(1)) {
      return absl::UnavailableError(ReadFile(failure).value_or(""));
    }
    reporter.Phase("downloading pgtt", std::nullopt);
    absl::Status status = fetch(folder);
    if (absl::IsUnavailable(status)) WriteFile(failure, status.message()).IgnoreError();
    return status;
  }));
  return entry;
}

absl::Status FetchRelease(const std::string& location, const fs::path& destination,
                          const fs::path& cache, Reporter& reporter) {
  const absl::StatusOr<Source> source = GetSource(location, cache, reporter);
  if (absl::IsCancelled(source.status())) return source.status();
  if (!source.ok()) return absl::UnavailableError(source.status().message());
  const std::string sha256 = Sha256(SerializeManifest(source->manifest));
  if (sha256 != kTreeSha256) {
    return absl::FailedPreconditionError(
        absl::StrCat(source->origin, " is not ", kPinnedPgtt, ": the checksum of its files is ",
                     sha256, ". To test another pgtt, give it with --extension"));
  }
  return CopyTree(source->root, source->manifest, destination / "files");
}

absl::Status FetchPackage(const fs::path& destination, const fs::path& cache) {
  ASSIGN_OR_RETURN(const GuardedFolder scratch, GuardedFolder::Create(destination));
  ASSIGN_OR_RETURN(const Download package,
                   DownloadPackage("postgresql-18-pgtt", kPackageSha256, cache, scratch.path()));
  RETURN_IF_ERROR(Unpack(package.file, scratch.path() / "package"));
  return Unpack(scratch.path() / "package/data.tar.xz", destination / "files");
}

// A copy of `build`, to whose install `add` adds the files.
absl::StatusOr<CacheEntry> Extended(const CacheEntry& build, std::string_view sha256,
                                    const fs::path& cache, const Filler& add) {
  const std::string key =
      CacheKey({build.path().filename().string(), sha256, gnu_get_libc_version()});
  ASSIGN_OR_RETURN(CacheEntry entry, CacheEntry::Open(cache, "builds", key));
  RETURN_IF_ERROR(entry.Fill(
      absl::StrCat(ReadFile(build.path() / "title").value_or(""), " plus ", kPinnedPgtt),
      [&](const fs::path& folder) {
        RETURN_IF_ERROR(Copy(build.path() / "install", folder / "install", {.share = true}));
        return add(folder / "install");
      }));
  return entry;
}

}  // namespace

absl::StatusOr<CacheEntry> AddPgttFromSource(const CacheEntry& build, const fs::path& cache,
                                             Reporter& reporter) {
  const char* const chosen = std::getenv("PGRESIDUE_PGTT_SOURCE");
  const std::string location = chosen != nullptr && *chosen != '\0' ? chosen : kRelease;
  if (location == "none") return absl::UnavailableError("PGRESIDUE_PGTT_SOURCE is none");
  ASSIGN_OR_RETURN(const CacheEntry release,
                   Downloaded(kTreeSha256, location, cache, reporter, [&](const fs::path& folder) {
                     return FetchRelease(location, folder, cache, reporter);
                   }));
  return Extended(build, kTreeSha256, cache, [&](const fs::path& destination) -> absl::Status {
    Source source = {.origin = std::string(kPinnedPgtt),
                     .sha256 = std::string(kTreeSha256),
                     .root = release.path() / "files"};
    ASSIGN_OR_RETURN(source.manifest, ScanTree(source.root));
    ASSIGN_OR_RETURN(const Install install, InspectInstall(build.path() / "install"));
    ASSIGN_OR_RETURN(const Extension built, BuildExtension(source, install, cache, reporter));
    return Copy(built.addition / install.bin.parent_path().relative_path(), destination);
  });
}

absl::StatusOr<CacheEntry> AddPgttFromDebian(const CacheEntry& build, const fs::path& cache,
                                             Reporter& reporter) {
  return Extended(build, kPackageSha256, cache, [&](const fs::path& destination) -> absl::Status {
    // A package that the user has put in downloads/ since a failure is a new place to try.
    const std::string place = absl::StrCat("Debian ", ListFolder(cache / "downloads").size());
    ASSIGN_OR_RETURN(const CacheEntry package, Downloaded(kPackageSha256, place, cache, reporter,
                                                          [&](const fs::path& folder) {
                                                            return FetchPackage(folder, cache);
                                                          }));
    const fs::path files = package.path() / "files/usr";
    RETURN_IF_ERROR(Copy(files / "share/postgresql/18", destination / "share/postgresql"));
    ASSIGN_OR_RETURN(std::string library, ReadFile(files / "lib/postgresql/18/lib/pgtt.so"));
    if (strverscmp(gnu_get_libc_version(), "2.38") < 0) RelaxGlibc(library);
    return WriteFile(destination / "lib/postgresql/pgtt.so", library);
  });
}

}  // namespace pgresidue
