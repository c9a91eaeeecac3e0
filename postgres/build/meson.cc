#include "postgres/build/meson.h"

#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// Within the tree, so that the two are copied together.
constexpr char kMesonFolder[] = "pgresidue-build";

// PostgreSQL's Meson files run flex without an environment, and ours finds m4 by PATH.
absl::StatusOr<fs::path> WrapFlex(const fs::path& tree) {
  fs::path wrapper = tree / "pgresidue-flex";
  const std::string script = absl::StrCat(
      "#!/bin/sh\nexport PATH='", absl::StrReplaceAll(CleanEnvironment()["PATH"], {{"'", "'\\''"}}),
      "'\nexec flex \"$@\"\n");
  // A newer file would have every scanner made again.
  if (ReadFile(wrapper).value_or("") != script) RETURN_IF_ERROR(WriteFile(wrapper, script));
  chmod(wrapper.c_str(), 0755);
  return wrapper;
}

}  // namespace

bool NeedsMeson(const Manifest& source) {
  return source.contains("meson.build") && !source.contains("configure");
}

std::vector<std::string> MesonArguments(const Recipe& recipe, const fs::path& compiler) {
  std::vector<std::string> arguments = {
      // Older releases are not valid C23, the default of newer compilers.
      absl::StrCat("CC=", compiler.string(), " -std=gnu17"), "--prefix=/install", "--libdir=lib",
      "--auto-features=disabled", "-Ddebug=true",
      absl::StrCat("-Doptimization=", recipe.sanitize     ? 0
                                      : recipe.assertions ? 1
                                                          : 2),
      absl::StrCat("-Dcassert=", recipe.assertions ? "true" : "false"),
      // With this run path, the programs find their own libpq wherever the install is.
      "-Dc_link_args=-Wl,-rpath,$ORIGIN/../lib"};
  if (recipe.sanitize) {
    arguments.insert(arguments.end(), {"-Db_sanitize=address,undefined", "-Db_lundef=false",
                                       "-Dc_args=-fno-sanitize-recover=all"});
  }
  arguments.insert(arguments.end(), recipe.configure_args.begin(), recipe.configure_args.end());
  return arguments;
}

absl::Status MesonSetUp(MakeSession& session, const fs::path& tree,
                        const std::vector<std::string>& arguments) {
  ASSIGN_OR_RETURN(const fs::path meson, FindTool("meson"));
  RETURN_IF_ERROR(FindTool("ninja").status());
  ASSIGN_OR_RETURN(const fs::path flex, WrapFlex(tree));
  std::vector<std::string> argv = {"/usr/bin/env", arguments.front(), meson,
                                   "setup",        kMesonFolder,      "-DFLEX=" + flex.string()};
  argv.insert(argv.end(), arguments.begin() + 1, arguments.end());
  return session.Run(std::move(argv), MakeSession::Step::kConfigure);
}

absl::Status MesonInstall(MakeSession& session, const fs::path& tree, const fs::path& destination) {
  ASSIGN_OR_RETURN(const fs::path ninja, FindTool("ninja"));
  RETURN_IF_ERROR(WrapFlex(tree).status());
  RETURN_IF_ERROR(session.Run({"/usr/bin/env", "DESTDIR=" + destination.string(), ninja, "-C",
                               kMesonFolder, absl::StrCat("-j", BuildJobs()), "install"},
                              MakeSession::Step::kCompile));
  const fs::path suite = "src/test/regress";
  if (!Exists(tree / kMesonFolder / suite / "pg_regress")) return absl::OkStatus();
  RETURN_IF_ERROR(Copy(tree / suite, destination / "regress", {.follow_links = true}));
  for (const fs::path& product : ListFolder(tree / kMesonFolder / suite)) {
    if (!IsFolder(product))
      RETURN_IF_ERROR(Copy(product, destination / "regress" / product.filename()));
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
