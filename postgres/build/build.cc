#include "postgres/build/build.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/tools.h"
#include "postgres/build/crash_handler.h"
#include "postgres/build/derive.h"
#include "postgres/build/flags.h"
#include "postgres/build/make.h"
#include "postgres/build/meson.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// Change the first whenever the same recipe would compile otherwise, and the second whenever only
// what we add to the install would differ.
constexpr std::string_view kBuildFormat = "3";
constexpr std::string_view kInstallFormat = "2";
constexpr char kFuzzFile[] = "fuzz";

std::string DigestsOf(const PatchFile& patch) {
  std::string digests;
  for (const std::string& diff : patch.diffs) digests += Sha256(diff);
  return digests;
}

std::vector<std::string> ConfigureArguments(const Recipe& recipe, const fs::path& compiler) {
  std::vector<std::string> arguments = {
      "--prefix=/install", "--enable-option-checking=fatal", "--enable-depend", "--enable-debug",
      "--without-icu", "--without-readline", "--without-zlib",
      // Older releases are not valid C23, the default of newer compilers.
      absl::StrCat(
          "CC=", compiler.string(), " -std=gnu17",
          recipe.sanitize ? " -fsanitize=address,undefined -fno-sanitize-recover=all" : ""),
      // A search is worth more with a build that is ready sooner; a benchmark needs the usual one.
      absl::StrCat("CFLAGS=",
                   recipe.sanitize     ? "-O0"
                   : recipe.assertions ? "-O1 -fno-var-tracking-assignments"
                                       : "-O2",
                   " -pipe")};
  if (recipe.assertions) arguments.emplace_back("--enable-cassert");
  arguments.insert(arguments.end(), recipe.configure_args.begin(), recipe.configure_args.end());
  return arguments;
}

Environment BuildEnvironment() {
  Environment environment = CleanEnvironment();
  if (Toolchain().empty()) return environment;
  // By name, or a compiled tree would keep the path of an archive that has since moved.
  environment["BISON"] = "bison";
  environment["FLEX"] = "flex";
  // For such as --with-icu. These are searched last, so the toolchain's own libpq never wins.
  environment["C_INCLUDE_PATH"] = Toolchain() / "include";
  environment["LIBRARY_PATH"] = Toolchain() / "lib";
  environment["PKG_CONFIG_PATH"] = Toolchain() / "lib/pkgconfig";
  return environment;
}

// Adds what to install for the options that a failed configure was given.
absl::Status WithRemedy(const absl::Status& status, const std::vector<std::string>& arguments) {
  static const std::map<std::string_view, std::string_view> packages = {
      {"icu", "libicu-dev"},     {"libxml", "libxml2-dev"},       {"libxslt", "libxslt1-dev"},
      {"lz4", "liblz4-dev"},     {"openssl", "libssl-dev"},       {"ssl=openssl", "libssl-dev"},
      {"pam", "libpam0g-dev"},   {"readline", "libreadline-dev"}, {"systemd", "libsystemd-dev"},
      {"python", "python3-dev"}, {"zlib", "zlib1g-dev"},          {"zstd", "libzstd-dev"}};
  std::set<std::string_view> needed;
  for (const std::string& argument : arguments) {
    const auto found = packages.find(absl::StripPrefix(argument, "--with-"));
    if (found != packages.end()) needed.insert(found->second);
  }
  if (!absl::IsInvalidArgument(status) || needed.empty()) return status;
  const bool has_own_compiler = Exists(Toolchain() / "bin/x86_64-conda-linux-gnu-gcc");
  return absl::InvalidArgumentError(absl::StrCat(
      status.message(), "\nThese options need the libraries that Debian calls ",
      absl::StrJoin(needed, ", "), ".",
      has_own_compiler
          ? " Our compiler has ICU, zlib, lz4, zstd, OpenSSL, libxml, libxslt and readline. For "
            "any other, use the machine's: --configure-arg CC=/usr/bin/cc"
          : ""));
}

// A compiled tree records its own path, so all builds with one build system and one set of options
// take turns in one folder, "tree". "first" keeps a copy of the earliest, normally the unpatched
// one. A tree's manifest exists only while make can be trusted to carry on from it.
class Workplace {
 public:
  explicit Workplace(fs::path folder) : folder_(std::move(folder)) {}

  fs::path tree() const { return folder_ / "tree"; }

  // Makes `tree` the compiled tree nearest to `wanted` and returns its manifest, if there is any.
  absl::StatusOr<std::optional<Manifest>> TakeNearest(const Manifest& wanted) const {
    constexpr int kWorkOfCopying = 2;
    std::optional<Manifest> last = Read("tree.manifest");
    std::optional<Manifest> first = Read("first.manifest");
    RemoveAll(folder_ / "tree.manifest");
    if (last &&
        (!first || EstimateWork(*last, wanted) <= EstimateWork(*first, wanted) + kWorkOfCopying)) {
      return last;
    }
    if (first) {
      RETURN_IF_ERROR(RestoreTree(folder_ / "first", tree()));
    } else {
      RemoveAll(tree());
    }
    return first;
  }

  absl::Status Record(const Manifest& manifest, bool is_complete) const {
    const std::string listing = SerializeManifest(manifest);
    RETURN_IF_ERROR(WriteFile(folder_ / "tree.manifest", listing));
    if (!is_complete || Exists(folder_ / "first.manifest")) return absl::OkStatus();
    RemoveAll(folder_ / "first");
    RETURN_IF_ERROR(Copy(tree(), folder_ / "first"));
    return WriteFile(folder_ / "first.manifest", listing);
  }

 private:
  std::optional<Manifest> Read(const char* name) const {
    const absl::StatusOr<std::string> listing = ReadFile(folder_ / name);
    return listing.ok() ? std::optional(ParseManifest(*listing)) : std::nullopt;
  }

  fs::path folder_;
};

// make rebuilds for ever what depends on a file from the future.
void ClampTimes(const fs::path& tree, const Manifest& manifest) {
  const auto now = fs::file_time_type::clock::now();
  std::error_code error;
  for (const auto& [path, content] : manifest) {
    if (fs::last_write_time(tree / path, error) > now) fs::last_write_time(tree / path, now, error);
  }
}

absl::Status MakeInstall(const Recipe& recipe, const Instrumentation& instrumentation,
                         MakeSession& session, const fs::path& tree,
                         const std::vector<std::string>& changed, const fs::path& destination) {
  const bool is_for_searches =
      recipe.assertions && !recipe.sanitize &&
      std::ranges::none_of(recipe.configure_args, [](const std::string& argument) {
        return argument.starts_with("CFLAGS=");
      });
  std::vector<std::string> folders = {".", "contrib"};
  if (std::ranges::count(recipe.configure_args, "--enable-injection-points") > 0)
    folders.emplace_back("src/test/modules/injection_points");
  for (const std::string& folder : folders) {
    if (!IsFolder(tree / folder)) continue;
    // With this run path, the programs find their own libpq wherever the install is.
    std::vector<std::string> arguments = {"-C", folder, "install", "rpathdir=$$ORIGIN/../lib",
                                          "DESTDIR=" + destination.string()};
    arguments.push_back(absl::StrCat("PROFILE=", is_for_searches ? FlagsForSearches(changed) : "",
                                     InstrumentingFlags(instrumentation, is_for_searches)));
    RETURN_IF_ERROR(session.Make(std::move(arguments)));
  }
  RETURN_IF_ERROR(InstallInstrumentation(instrumentation, tree, destination / "install"));
  const fs::path suite = tree / "src/test/regress";
  if (!Exists(suite / "pg_regress")) return absl::OkStatus();
  return Copy(suite, destination / "regress", {.follow_links = true});
}

}  // namespace

absl::StatusOr<GuardedFolder> CreateScratchFolder(const fs::path& cache) {
  RETURN_IF_ERROR(MakeFolders(cache / "scratch"));
  return GuardedFolder::Create(cache / "scratch");
}

absl::Status Build::WriteSource(Reporter& reporter) {
  const Source& source = recipe_.source;
  RETURN_IF_ERROR(CopyTree(source.root, source.manifest, patched()));
  ClampTimes(patched(), source.manifest);
  fuzz_.clear();
  for (const PatchFile& patch : recipe_.patches) {
    ASSIGN_OR_RETURN(const bool took_fuzz, ApplyPatch(patch, patched(), reporter));
    if (took_fuzz) fuzz_ += DigestsOf(patch);
  }
  for (const auto& [path, text] : recipe_.replaced)
    RETURN_IF_ERROR(WriteFile(patched() / path, text));
  manifest_ = source.manifest;
  if (!recipe_.patches.empty() || !recipe_.replaced.empty()) {
    ASSIGN_OR_RETURN(manifest_, ScanTree(patched()));
    if (manifest_ == source.manifest)
      return absl::InvalidArgumentError("the patches leave the source as it was");
  }
  if (recipe_.scope) {
    ASSIGN_OR_RETURN(changes_, FindChanges(patched(), manifest_, *recipe_.scope));
    ASSIGN_OR_RETURN(instrumentation_, Instrument(patched(), changes_));
    for (const std::string& path : instrumentation_.rewritten) {
      ASSIGN_OR_RETURN(const std::string text, ReadFile(patched() / path));
      manifest_[path] = Sha256(text);
    }
  }
  // With the mark, such a file differs from the source's, and from one compiled with other flags.
  for (const std::string& path : recipe_.changed_files) {
    if (manifest_.contains(path)) manifest_[path] += " changed";
  }
  return absl::OkStatus();
}

bool Build::TakesFuzz(const PatchFile& patch) const {
  return absl::StrContains(fuzz_, DigestsOf(patch));
}

absl::StatusOr<Build> Build::Prepare(Recipe recipe, const fs::path& cache, Reporter& reporter) {
  const Source& source = recipe.source;
  if ((!source.manifest.contains("configure") && !NeedsMeson(source.manifest)) ||
      !IsFolder(source.root / "src")) {
    return absl::InvalidArgumentError(source.origin +
                                      " is not PostgreSQL's source: it needs the folder src, and "
                                      "the script configure or the file meson.build");
  }
  ASSIGN_OR_RETURN(const fs::path compiler, FindCompiler());
  Build build;
  build.cache_ = cache;
  build.arguments_ = NeedsMeson(source.manifest) ? MesonArguments(recipe, compiler)
                                                 : ConfigureArguments(recipe, compiler);
  std::error_code ignored;
  build.options_key_ = CacheKey({kBuildFormat, absl::StrJoin(build.arguments_, "\n"),
                                 absl::StrCat(fs::file_size(compiler, ignored))});
  std::string patches;
  for (const PatchFile& patch : recipe.patches) patches += DigestsOf(patch);
  for (const auto& [path, text] : recipe.replaced) absl::StrAppend(&patches, path, Sha256(text));
  if (recipe.scope) patches += recipe.scope->Key();
  ASSIGN_OR_RETURN(
      build.entry_,
      CacheEntry::Open(cache, "builds",
                       CacheKey({build.options_key_, kInstallFormat, source.sha256,
                                 patches + absl::StrJoin(recipe.changed_files, "\n")})));
  const absl::StatusOr<std::string> fuzz = ReadFile(build.entry_.path() / kFuzzFile);
  build.fuzz_ = fuzz.value_or("");
  build.recipe_ = std::move(recipe);
  if (!build.entry_.exists() || (!fuzz.ok() && !build.recipe_.patches.empty())) {
    if (build.entry_.path().string().find_first_of(" \t\n'\"$#:;\\") != std::string::npos) {
      return absl::FailedPreconditionError(
          absl::StrCat("PostgreSQL's makefiles do not work in ", cache.string(),
                       "; set PGRESIDUE_CACHE_DIR to a path without spaces or special characters"));
    }
    reporter.Phase("preparing " + build.recipe_.title, std::nullopt);
    ASSIGN_OR_RETURN(GuardedFolder scratch, CreateScratchFolder(cache));
    build.scratch_.emplace(std::move(scratch));
    RETURN_IF_ERROR(build.WriteSource(reporter));
  }
  return build;
}

absl::StatusOr<CacheEntry> Build::Finish(Reporter& reporter) {
  RETURN_IF_ERROR(entry_.Fill(
      recipe_.title + (recipe_.assertions ? " (assertions)" : ""),
      [&](const fs::path& entry) { return Compile(entry, reporter); },
      [&] { reporter.Phase("waiting for another run to build " + recipe_.title, std::nullopt); }));
  // Without the file, the next run only has to patch the source again.
  if (scratch_) WriteFile(entry_.path() / kFuzzFile, fuzz_).IgnoreError();
  scratch_.reset();
  return entry_;
}

absl::Status Build::Compile(const fs::path& destination, Reporter& reporter) {
  if (!scratch_) return absl::AbortedError(entry_.path().string() + " was removed during the run");
  ASSIGN_OR_RETURN(const CacheEntry family,
                   CacheEntry::Open(cache_, "trees",
                                    CacheKey({options_key_, BuildSystemDigest(manifest_),
                                              entry_.path().parent_path().string()})));
  RETURN_IF_ERROR(family.Fill("the compiled source of " + recipe_.title, MakeFolders));
  ASSIGN_OR_RETURN(const std::shared_ptr<FileLock> lock, family.LockForWriting([&] {
    reporter.Phase("waiting for another run's build", std::nullopt);
  }));
  const Workplace workplace(family.path());
  ASSIGN_OR_RETURN(const std::optional<Manifest> built, workplace.TakeNearest(manifest_));
  // A default configuration compiles about 7 in 8 of the C files.
  const int all_files =
      static_cast<int>(std::ranges::count_if(
                           manifest_, [](const auto& file) { return file.first.ends_with(".c"); }) *
                       7 / 8);
  MakeSession session({.name = recipe_.title,
                       .folder = workplace.tree(),
                       .environment = BuildEnvironment(),
                       .artifact = recipe_.log_artifact,
                       .on_failure = recipe_.on_failure,
                       .expected_compilations =
                           built ? std::min(EstimateWork(*built, manifest_), all_files) : all_files,
                       .held_descriptor = lock->descriptor()},
                      reporter);
  const bool uses_meson = NeedsMeson(recipe_.source.manifest);
  if (built) {
    ASSIGN_OR_RETURN(const bool lost_products,
                     UpdateTree(workplace.tree(), *built, patched(), manifest_));
    if (lost_products && !uses_meson) RETURN_IF_ERROR(session.Configure("./config.status", {}));
  } else {
    RETURN_IF_ERROR(Rename(patched(), workplace.tree()));
    RETURN_IF_ERROR(uses_meson ? MesonSetUp(session, workplace.tree(), arguments_)
                               : WithRemedy(session.Configure("./configure", arguments_),
                                            recipe_.configure_args));
  }
  absl::Status status =
      uses_meson ? MesonInstall(session, workplace.tree(), destination)
                 : MakeInstall(recipe_, instrumentation_, session, workplace.tree(),
                               Differences(recipe_.source.manifest, manifest_), destination);
  if (status.ok() && recipe_.scope) status = SaveChanges(changes_, destination / kChangesFolder);
  // A sanitizer must be the first library, and prints a backtrace of its own.
  if (const fs::path modules = destination / "install/lib/postgresql";
      status.ok() && !recipe_.sanitize && IsFolder(modules)) {
    status = BuildCrashHandler(modules);
  }
  if (!session.was_interrupted()) status.Update(workplace.Record(manifest_, status.ok()));
  return status;
}

}  // namespace pgresidue
