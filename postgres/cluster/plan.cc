#include "postgres/cluster/plan.h"

#include <unistd.h>

#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/build/build.h"
#include "postgres/cluster/failures.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

absl::Status RunInitdb(const Install& install, const std::vector<std::string>& arguments,
                       const fs::path& destination) {
  ASSIGN_OR_RETURN(const GuardedFolder folder, CreateClusterFolder(install));
  const fs::path data = folder.path() / "data";
  RETURN_IF_ERROR(MakeFolders(destination));
  RETURN_IF_ERROR(Copy(destination, data, {.owner = Owner(install)}));
  Program initdb = {{install.bin / "initdb", "--locale=C", "--encoding=UTF8"},
                    install.environment,
                    data,
                    install.account};
  initdb.environment["TZ"] = "GMT";
  // Small segments make the data quick to copy.
  if (install.major >= 11) initdb.argv.emplace_back("--wal-segsize=1");
  initdb.argv.insert(initdb.argv.end(), arguments.begin(), arguments.end());
  initdb.argv.insert(initdb.argv.end(), {"--username=postgres", "--auth=trust", "-N", "-D", data});
  RETURN_IF_ERROR(RunChecked(initdb, "initdb", absl::StatusCode::kInvalidArgument).status());
  if (!Exists(data / "PG_VERSION")) {
    return absl::InvalidArgumentError("initdb made no cluster with the arguments " +
                                      absl::StrJoin(arguments, " "));
  }
  return Copy(data, destination, {.follow_links = true});
}

}  // namespace

absl::StatusOr<ClusterPlan> PlanCluster(const Install& install,
                                        const std::vector<std::string>& initdb_args,
                                        const fs::path& cache) {
  ClusterPlan plan;
  ASSIGN_OR_RETURN(plan.install, MakeRunnable(install, cache));
  // Repros need psql 11.
  plan.psql = install.major >= 11 && Exists(install.bin / "psql") ? install.bin / "psql"
                                                                  : FindTool("psql").value_or("");
  for (const ShippedExtension* extension : ShippedExtensions()) {
    if (Exists(plan.install.share / "extension" / (extension->name + ".control")))
      plan.extension = extension;
  }
  ASSIGN_OR_RETURN(
      plan.initial_data,
      CacheEntry::Open(cache, "clusters",
                       CacheKey({"1", install.identity, absl::StrJoin(initdb_args, "\n")})));
  RETURN_IF_ERROR(plan.initial_data.Fill(
      "new data for " + install.bin.parent_path().string(),
      [&](const fs::path& entry) { return RunInitdb(plan.install, initdb_args, entry / "data"); }));
  // Without a C compiler, the probes of the disturbances that need it rule them out.
  if (absl::StatusOr<CacheEntry> failures = BuildFailures(cache); failures.ok())
    plan.failures = *failures;
  if (IsFolder(plan.install.share / kNotesFolder)) {
    ASSIGN_OR_RETURN(GuardedFolder counts, CreateClusterFolder(plan.install));
    plan.counts = std::make_shared<GuardedFolder>(std::move(counts));
  }
  return plan;
}

absl::StatusOr<GuardedFolder> CreateClusterFolder(const Install& install) {
  ASSIGN_OR_RETURN(GuardedFolder folder, CreateRuntimeFolder(FolderUse::kData));
  if (install.account) RETURN_IF_ERROR(GiveFolder(folder.path(), *install.account));
  return folder;
}

Account Owner(const Install& install) {
  return install.account.value_or(Account{geteuid(), getegid()});
}

}  // namespace pgresidue
