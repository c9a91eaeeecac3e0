#include "postgres/build/install.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/source/cache.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

constexpr std::array kPrograms = {"postgres", "initdb", "psql"};

// What pg_config says, or nothing: some packages leave it out.
std::string Configured(const Install& install, const std::string& option) {
  const auto answer = RunChecked({{install.bin / "pg_config", option}, install.environment}, "");
  return std::string(absl::StripAsciiWhitespace(answer.value_or("")));
}

absl::StatusOr<fs::path> FindFolder(const Install& install, const std::string& option,
                                    const std::vector<fs::path>& usual, const char* landmark) {
  std::vector<fs::path> candidates = usual;
  candidates.insert(candidates.begin(), Configured(install, option));
  for (const fs::path& folder : candidates) {
    if (!folder.empty() && Exists(folder / landmark)) return folder.lexically_normal();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the install at ", install.bin.parent_path().string(), " lacks ", landmark));
}

// Whether a folder is PostgreSQL's alone, unlike the bin, lib and share of a conda prefix.
bool IsPrivateFolder(const fs::path& folder) {
  return folder.filename() != "lib" && folder.filename() != "share";
}

// The shared libraries of the programs and modules, as the dynamic loader lists them.
absl::StatusOr<std::vector<fs::path>> Libraries(const Install& install) {
  std::vector<fs::path> libraries;
  for (const std::string_view name : kPrograms) {
    if (!Exists(install.bin / name)) continue;
    Program trace = {{install.bin / name}, install.environment, install.modules};
    trace.environment["LD_TRACE_LOADED_OBJECTS"] = "1";
    if (name == "postgres") {
      for (const fs::path& module : ModulesOf(install)) {
        absl::StrAppend(&trace.environment["LD_PRELOAD"], " ./", module.filename().string());
      }
    }
    ASSIGN_OR_RETURN(const ProcessResult result, RunProcess(trace));
    for (const std::string_view line : absl::StrSplit(result.output, '\n')) {
      const std::size_t start = line.find("=> /");
      const std::size_t end = line.rfind(" (0x");
      if (start == std::string_view::npos || end == std::string_view::npos) continue;
      libraries.emplace_back(line.substr(start + 3, end - start - 3));
    }
  }
  return libraries;
}

// PostgreSQL finds its files relative to its programs, except where conda has overwritten the
// compiled-in paths. conda leaves them padded with zeros, so a copy's can be given a new root.
absl::Status RerootPaddedPaths(const fs::path& program, const std::string& prefix,
                               const std::string& root) {
  if (!Exists(program)) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::string binary, ReadFile(program));
  const std::string padding(root.size() + 48, '\0');  // More than alignment explains.
  bool changed = false;
  for (std::size_t start = binary.find(prefix); start != std::string::npos;) {
    std::size_t end = std::min(binary.find('\0', start), binary.size());
    const std::string path = root + binary.substr(start, end - start);
    if (binary.compare(end, padding.size(), padding) == 0 && Exists(path)) {
      binary.replace(start, path.size(), path);
      end = start + path.size();
      changed = true;
    }
    start = binary.find(prefix, end);
  }
  if (!changed) return absl::OkStatus();
  RETURN_IF_ERROR(WriteFile(program, binary));
  chmod(program.c_str(), 0755);
  return absl::OkStatus();
}

std::string SystemTimeZones(const Install& install) {
  const std::string arguments = Configured(install, "--configure");
  constexpr std::string_view kOption = "--with-system-tzdata=";
  const std::size_t option = arguments.find(kOption);
  if (option == std::string::npos) return "";
  const std::size_t start = option + kOption.size();
  return arguments.substr(start, arguments.find('\'', start) - start);
}

bool Runs(const Install& install, const char* program) {
  return RunChecked(
             {{install.bin / program, "--version"}, install.environment, "/", install.account},
             program)
      .ok();
}

// Copies the server's part of an install, which may share its prefix with much else, to the same
// path below `root`, with the libraries that the copy would not find. `share` allows hard links.
absl::StatusOr<Install> CopyInstall(const Install& install, const fs::path& root, bool share) {
  std::vector<fs::path> parts = ModulesOf(install);
  for (const char* program : kPrograms) {
    if (Exists(install.bin / program)) parts.push_back(install.bin / program);
  }
  for (const fs::path& path : ListFolder(install.share)) {
    const std::string name = path.filename();
    if (IsPrivateFolder(install.share) || !IsFolder(path) || name == "extension" ||
        name == "contrib" || name == "tsearch_data" || name.starts_with("timezone")) {
      parts.push_back(path);
    }
  }
  if (const fs::path zones = SystemTimeZones(install);
      IsWithin(zones, install.share.parent_path()) && IsFolder(zones)) {
    parts.push_back(zones);
  }
  const CopyOptions options = {.follow_links = true, .share = share};
  for (const fs::path& part : parts) {
    RETURN_IF_ERROR(Copy(part, root / part.relative_path(), options));
  }
  ASSIGN_OR_RETURN(const std::vector<fs::path> libraries, Libraries(install));
  for (const fs::path& library : libraries) {
    // One that is found relative to the program is not found relative to its copy.
    const fs::path copy = root / "libraries" / library.filename();
    if ((!IsOpenToOthers(library) || absl::StrContains(library.string(), "/.")) && !Exists(copy)) {
      RETURN_IF_ERROR(Copy(library, copy, options));
    }
  }
  Install copy = install;
  for (fs::path* folder : {&copy.bin, &copy.share, &copy.modules}) {
    *folder = root / folder->relative_path();
  }
  for (const char* program : kPrograms) {
    RETURN_IF_ERROR(RerootPaddedPaths(copy.bin / program, install.share.parent_path(), root));
  }
  std::string& search_path = copy.environment["LD_LIBRARY_PATH"];
  search_path = (root / "libraries").string() + (search_path.empty() ? "" : ":" + search_path);
  return copy;
}

}  // namespace

std::vector<fs::path> ModulesOf(const Install& install) {
  std::vector<fs::path> modules;
  for (const fs::path& path : ListFolder(install.modules)) {
    const std::string name = path.filename();
    if (name.ends_with(".so") && (!name.starts_with("lib") || name == "libpqwalreceiver.so" ||
                                  IsPrivateFolder(install.modules))) {
      modules.push_back(path);
    }
  }
  return modules;
}

absl::StatusOr<Install> InspectInstall(const fs::path& prefix) {
  for (const char* program : {"bin/postgres", "bin/initdb"}) {
    if (access((prefix / program).c_str(), X_OK) != 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          prefix.string(), " is not the prefix of a PostgreSQL install: it has no ", program));
    }
  }
  Install install = {.bin = fs::canonical(prefix / "bin/postgres").parent_path(),
                     .environment = CleanEnvironment()};
  if (const char* libraries = std::getenv("LD_LIBRARY_PATH")) {
    install.environment["LD_LIBRARY_PATH"] = libraries;
  }
  // A build with counters would write them beside its source.
  install.environment.insert({{"GCOV_PREFIX", "/dev/null"}, {"GCOV_ERROR_FILE", "/dev/null"}});
  const fs::path postgres = install.bin / "postgres";
  const absl::StatusOr<std::string> banner =
      RunChecked({{postgres, "--version"}, install.environment}, postgres.string() + " --version");
  if (absl::IsCancelled(banner.status())) return banner.status();
  if (!banner.ok()) return absl::InvalidArgumentError(banner.status().message());
  const std::size_t start = std::min(banner->find(") "), banner->size());
  const std::vector<std::string> words =
      absl::StrSplit(banner->substr(start), absl::ByAnyChar(") \n"), absl::SkipEmpty());
  if (!words.empty()) install.version = words[0];
  install.major = LeadingNumber(install.version.c_str());
  if (install.major < 10) {
    return absl::InvalidArgumentError(absl::StrCat("PostgreSQL 10 or later is needed, but ",
                                                   postgres.string(),
                                                   " says: ", LastLines(*banner, 1)));
  }
  const fs::path root = install.bin.parent_path();
  ASSIGN_OR_RETURN(install.share,
                   FindFolder(install, "--sharedir",
                              {root / "share/postgresql", root / "share/pgsql", root / "share",
                               root / "../../../share/postgresql" / root.filename()},
                              "postgres.bki"));
  ASSIGN_OR_RETURN(install.modules, FindFolder(install, "--pkglibdir",
                                               {root / "lib/postgresql", root / "lib64/pgsql",
                                                root / "lib64", root / "lib"},
                                               "plpgsql.so"));
  std::vector<fs::path> inputs = ListFolder(install.share);
  inputs.insert(inputs.end(), {postgres, install.bin / "initdb"});
  for (const fs::path& input : inputs) {
    struct stat status = {};
    if (stat(input.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    absl::StrAppend(&install.identity, input.filename().string(), " ", status.st_ino, " ",
                    status.st_size, " ", status.st_mtim.tv_sec, ".", status.st_mtim.tv_nsec, "\n");
  }
  install.identity = CacheKey({install.identity});
  return install;
}

absl::StatusOr<Install> MakeRunnable(Install install, const fs::path& cache) {
  if (geteuid() == 0) {
    const passwd* nobody = getpwnam("nobody");
    if (nobody == nullptr) {
      return absl::FailedPreconditionError(
          "PostgreSQL does not run as root, and this machine has no user \"nobody\" to run it as");
    }
    install.account = Account{nobody->pw_uid, nobody->pw_gid};
  }
  if (install.additions.empty() &&
      (!install.account || (IsOpenToOthers(install.share / "postgres.bki") &&
                            IsOpenToOthers(install.modules / "plpgsql.so") &&
                            Runs(install, "postgres") && Runs(install, "initdb")))) {
    return install;
  }

  ASSIGN_OR_RETURN(GuardedFolder folder, CreateRuntimeFolder(FolderUse::kPrograms));
  const fs::path root = folder.path();
  std::error_code ignored;
  const bool share = IsWithin(install.bin, fs::weakly_canonical(cache, ignored)) ||
                     IsWithin(install.bin, Toolchain());
  ASSIGN_OR_RETURN(Install copy, CopyInstall(install, root, share));
  copy.copy = std::make_shared<GuardedFolder>(std::move(folder));
  for (const fs::path& addition : install.additions) {
    for (const fs::path& part : ListFolder(addition)) {
      RETURN_IF_ERROR(Copy(part, root / part.filename(), {.share = true}));
    }
  }
  if (install.account) {
    RETURN_IF_ERROR(GiveFolder(root, {0, install.account->group}));
    chmod(root.c_str(), 0750);
  }
  return copy;
}

absl::Status GiveFolder(const fs::path& folder, const Account& account) {
  if (chown(folder.c_str(), account.user, account.group) == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "PostgreSQL does not run as root, and files cannot be given to the user \"nobody\" here");
}

}  // namespace pgresidue
