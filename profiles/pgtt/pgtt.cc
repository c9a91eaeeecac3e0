// Debian's binary of pgtt, the extension that gives PostgreSQL 18 global temporary tables.

#include <elf.h>
#include <gnu/libc-version.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/client/psql.h"
#include "postgres/cluster/cluster.h"
#include "postgres/source/archive.h"
#include "postgres/source/download.h"
#include "profiles/profile.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPinnedPgtt = "pgtt 4.6";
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

// After a failed download, it does not try again for an hour.
absl::Status FetchPackage(const fs::path& destination, const fs::path& cache, Reporter& reporter) {
  const fs::path failure = cache / "pgtt-download-failure";
  std::error_code absent;
  const auto failed_at = fs::last_write_time(failure, absent);
  if (!absent && fs::file_time_type::clock::now() - failed_at < std::chrono::hours(1) &&
      ListFolder(cache / "downloads").empty()) {
    return absl::UnavailableError(ReadFile(failure).value_or(""));
  }
  reporter.Phase("downloading pgtt", std::nullopt);
  ASSIGN_OR_RETURN(const GuardedFolder scratch, GuardedFolder::Create(destination));
  const absl::StatusOr<Download> package =
      DownloadPackage("postgresql-18-pgtt", kPackageSha256, cache, scratch.path());
  if (absl::IsUnavailable(package.status())) {
    WriteFile(failure, package.status().message()).IgnoreError();
  }
  RETURN_IF_ERROR(package.status());
  RETURN_IF_ERROR(Unpack(package->file, scratch.path() / "package"));
  return Unpack(scratch.path() / "package/data.tar.xz", destination / "files");
}

absl::Status Assemble(const fs::path& build, const fs::path& destination, const fs::path& cache,
                      Reporter& reporter) {
  ASSIGN_OR_RETURN(const CacheEntry package,
                   CacheEntry::Open(cache, "sources", CacheKey({kPackageSha256})));
  RETURN_IF_ERROR(package.Fill(absl::StrCat("Debian's ", kPinnedPgtt), [&](const fs::path& draft) {
    return FetchPackage(draft, cache, reporter);
  }));
  const fs::path files = package.path() / "files/usr";
  RETURN_IF_ERROR(Copy(build, destination, {.share = true}));
  RETURN_IF_ERROR(Copy(files / "share/postgresql/18", destination / "share/postgresql"));
  ASSIGN_OR_RETURN(std::string library, ReadFile(files / "lib/postgresql/18/lib/pgtt.so"));
  if (strverscmp(gnu_get_libc_version(), "2.38") < 0) RelaxGlibc(library);
  return WriteFile(destination / "lib/postgresql/pgtt.so", library);
}

// Commits no row, so that a server whose commit is wrong still has its global tables searched.
absl::Status SmokeTest(const fs::path& prefix, const std::vector<std::string>& initdb_args,
                       const fs::path& cache) {
  ASSIGN_OR_RETURN(const Install install, InspectInstall(prefix));
  ASSIGN_OR_RETURN(const ClusterPlan plan, PlanCluster(install, initdb_args, cache));
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, StartCluster(plan));
  ASSIGN_OR_RETURN(const ProcessResult result,
                   RunPsql(*server, R"(
      CREATE GLOBAL TEMPORARY TABLE smoke (id int) ON COMMIT PRESERVE ROWS;
      \connect
      BEGIN;
      INSERT INTO smoke VALUES (1);
      SELECT 1 / count(*) FROM smoke;
      ROLLBACK;)",
                           std::chrono::seconds(60), "-c session_preload_libraries=pgtt"));
  if (result.exit_code == 0) return absl::OkStatus();
  return absl::FailedPreconditionError("it does not work in this build: " +
                                       LastLines(result.output, 3));
}

absl::StatusOr<CacheEntry> AddPinnedPgtt(const CacheEntry& build, bool must_work,
                                         const std::vector<std::string>& initdb_args,
                                         const fs::path& cache, Reporter& reporter) {
  ASSIGN_OR_RETURN(CacheEntry entry,
                   CacheEntry::Open(cache, "builds",
                                    CacheKey({build.path().filename().string(), kPackageSha256,
                                              gnu_get_libc_version()})));
  RETURN_IF_ERROR(
      entry.Fill(absl::StrCat(ReadFile(build.path() / "title").value_or(""), " plus ", kPinnedPgtt),
                 [&](const fs::path& draft) {
                   return Assemble(build.path() / "install", draft / "install", cache, reporter);
                 }));
  if (must_work && !Exists(entry.path() / "works")) {
    reporter.Phase("trying pgtt", std::nullopt);
    RETURN_IF_ERROR(SmokeTest(entry.path() / "install", initdb_args, cache));
    RETURN_IF_ERROR(WriteFile(entry.path() / "works", ""));
  }
  return entry;
}

}  // namespace

Profile Pgtt() {
  return {.extension = {
              {"pgtt", 18, kPinnedPgtt, EmbeddedFiles().at("pgtt/known.json"), AddPinnedPgtt}}};
}

}  // namespace pgresidue
