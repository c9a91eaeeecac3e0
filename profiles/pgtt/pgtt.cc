// pgtt, the extension that gives PostgreSQL 18 global temporary tables.

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/client/psql.h"
#include "postgres/cluster/cluster.h"
#include "profiles/pgtt/routes.h"
#include "profiles/profile.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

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
  absl::StatusOr<CacheEntry> added = AddPgttFromSource(build, cache, reporter);
  if (absl::IsUnavailable(added.status())) {
    const std::string unreached(added.status().message());
    added = AddPgttFromDebian(build, cache, reporter);
    if (absl::IsUnavailable(added.status())) {
      return absl::UnavailableError(absl::StrCat(unreached, "; ", added.status().message()));
    }
  }
  ASSIGN_OR_RETURN(CacheEntry entry, std::move(added));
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
