#include "postgres/build/extension.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/build/build.h"
#include "postgres/build/make.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

std::string NameAndVersion(const fs::path& control_file) {
  const std::string text = ReadFile(control_file).value_or("");
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r='"), absl::SkipEmpty());
    if (words.size() >= 2 && words[0] == "default_version") {
      return absl::StrCat(control_file.stem().string(), " ", words[1]);
    }
  }
  return control_file.stem();
}

absl::Status Compile(const Source& source, const Install& install, const fs::path& destination,
                     const fs::path& cache, Reporter& reporter) {
  if (!source.manifest.contains("Makefile") && !source.manifest.contains("GNUmakefile")) {
    return absl::InvalidArgumentError(source.origin +
                                      " is not a PGXS extension: it has no Makefile");
  }
  const fs::path pg_config = install.bin / "pg_config";
  const auto pgxs = RunChecked({{pg_config, "--pgxs"}, install.environment}, "pg_config");
  if (absl::IsCancelled(pgxs.status())) return pgxs.status();
  if (!pgxs.ok() || !Exists(LastLines(*pgxs, 1))) {
    return absl::InvalidArgumentError(
        absl::StrCat("extensions cannot be built for ", install.bin.parent_path().string(),
                     ": it lacks pg_config or PGXS, which the server's development package has"));
  }
  ASSIGN_OR_RETURN(const GuardedFolder scratch, CreateScratchFolder(cache));
  RETURN_IF_ERROR(CopyTree(source.root, source.manifest, scratch.path() / "source"));
  // The headers of a server built for a glibc before 2.26, as conda's are, include this file.
  RETURN_IF_ERROR(MakeFolders(scratch.path() / "include"));
  RETURN_IF_ERROR(WriteFile(scratch.path() / "include/xlocale.h",
                            "#if __has_include_next(<xlocale.h>)\n#include_next <xlocale.h>\n"
                            "#else\n#include <locale.h>\n#endif\n"));
  Environment environment = install.environment;
  environment["PATH"].insert(0, install.bin.string() + ":");
  environment["C_INCLUDE_PATH"] = scratch.path() / "include";
  MakeSession session({.name = "the extension " + source.origin,
                       .folder = scratch.path() / "source",
                       .environment = environment,
                       .artifact = "extension-build.log"},
                      reporter);
  for (const char* goal : {"all", "install"}) {
    RETURN_IF_ERROR(session.Make({goal, "USE_PGXS=1", "PG_CONFIG=" + pg_config.string(),
                                  "with_llvm=no", "DESTDIR=" + destination.string()}));
  }
  if (IsFolder(destination)) return absl::OkStatus();
  return absl::InvalidArgumentError("the extension " + source.origin + " installs no files");
}

}  // namespace

absl::StatusOr<Extension> BuildExtension(const Source& source, const Install& install,
                                         const fs::path& cache, Reporter& reporter) {
  Extension extension;
  ASSIGN_OR_RETURN(extension.entry,
                   CacheEntry::Open(cache, "builds",
                                    CacheKey({"extension", source.sha256, install.bin.string(),
                                              install.identity})));
  RETURN_IF_ERROR(extension.entry.Fill(
      absl::StrCat("the extension ", source.origin, " for PostgreSQL ", install.version),
      [&](const fs::path& entry) {
        return Compile(source, install, entry / "root", cache, reporter);
      }));
  extension.addition = extension.entry.path() / "root";
  for (const fs::path& file :
       ListFolder(extension.addition / install.share.relative_path() / "extension")) {
    if (file.extension() == ".control") extension.names.push_back(NameAndVersion(file));
  }
  if (extension.names.empty()) extension.names.push_back(source.origin);
  return extension;
}

}  // namespace pgresidue
