#include "postgres/build/derive.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

bool GovernsWholeBuild(std::string_view path) {
  for (const char* prefix : {"config/", "src/Makefile", "src/makefiles/", "src/template/"}) {
    if (path.starts_with(prefix)) return !path.ends_with("meson.build");
  }
  // gram.c stands for the generated files that only some tarballs bring along.
  return path == "configure" || path == "GNUmakefile.in" || path == "Makefile" ||
         path.ends_with("_config.h.in") || path == "src/include/pg_config_ext.h.in" ||
         path == "src/backend/parser/gram.c";
}

bool IsMakefile(const fs::path& path) {
  return path.filename() == "GNUmakefile" || path.filename().native().starts_with("Makefile") ||
         path.extension() == ".mk";
}

// A makefile's lines, without comments and without those that only list an object or a subfolder.
std::vector<std::string> Rules(const fs::path& makefile) {
  const std::string text = ReadFile(makefile).value_or("");
  std::vector<std::string> rules;
  bool in_list = false;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    const bool continues = absl::ConsumeSuffix(&line, "\\");
    line = absl::StripAsciiWhitespace(line);
    const bool is_item = in_list && line.find_first_of(" \t$=") == std::string_view::npos;
    if (!is_item && !line.empty() && !line.starts_with('#')) rules.emplace_back(line);
    in_list = continues && (in_list || line.starts_with("OBJS") || line.starts_with("SUBDIRS"));
  }
  return rules;
}

void RemoveProducts(const fs::path& tree, const fs::path& folder, const Manifest& wanted) {
  for (const fs::path& path : ListFolder(tree / folder)) {
    const fs::path relative = folder / path.filename();
    if (wanted.contains(relative)) continue;
    if (IsFolder(path) && !fs::is_symlink(path)) {
      RemoveProducts(tree, relative, wanted);
    } else {
      RemoveAll(path);
    }
  }
}

// So that an object which has left the list also leaves what is linked from it.
void RemoveLinkedProducts(const fs::path& folder) {
  for (const fs::path& path : ListFolder(folder)) {
    if (path.filename() == "objfiles.txt" || path.extension() == ".a" ||
        path.extension() == ".so" || absl::StrContains(path.filename().native(), ".so.")) {
      RemoveAll(path);
    }
  }
}

}  // namespace

std::string BuildSystemDigest(const Manifest& manifest) {
  Manifest governing;
  for (const auto& file : manifest) {
    if (GovernsWholeBuild(file.first)) governing.insert(file);
  }
  return Sha256(SerializeManifest(governing));
}

int EstimateWork(const Manifest& built, const Manifest& wanted) {
  int work = 0;
  for (const std::string& path : Differences(built, wanted)) {
    if (path.ends_with(".dat")) {
      work += 300;
    } else if (path.ends_with(".h") || path.ends_with(".y") || IsMakefile(path)) {
      work += 30;
    } else if (path.ends_with(".c") || path.ends_with(".l")) {
      ++work;
    }
  }
  return work;
}

absl::Status RestoreTree(const fs::path& copy, const fs::path& tree) {
  struct stat wanted = {};
  struct stat found = {};
  const bool is_wanted = lstat(copy.c_str(), &wanted) == 0;
  const bool is_there = lstat(tree.c_str(), &found) == 0;
  if (S_ISDIR(wanted.st_mode) && S_ISDIR(found.st_mode)) {
    std::set<std::string> names;
    for (const fs::path& folder : {copy, tree}) {
      for (const fs::path& path : ListFolder(folder)) names.insert(path.filename());
    }
    for (const std::string& name : names) RETURN_IF_ERROR(RestoreTree(copy / name, tree / name));
    return absl::OkStatus();
  }
  if (S_ISREG(wanted.st_mode) && S_ISREG(found.st_mode) && wanted.st_size == found.st_size &&
      wanted.st_mtim.tv_sec == found.st_mtim.tv_sec &&
      wanted.st_mtim.tv_nsec == found.st_mtim.tv_nsec) {
    return absl::OkStatus();
  }
  if (is_there) RemoveAll(tree);
  return is_wanted ? Copy(copy, tree) : absl::OkStatus();
}

absl::StatusOr<bool> UpdateTree(const fs::path& tree, const Manifest& built, const fs::path& source,
                                const Manifest& wanted) {
  std::set<fs::path> folders_with_new_rules;
  std::vector<std::pair<fs::file_time_type, fs::path>> copies;
  std::error_code error;
  for (const fs::path path : Differences(built, wanted)) {
    if (IsMakefile(path) && path.has_parent_path()) {
      RemoveLinkedProducts(tree / path.parent_path());
      if (Rules(tree / path) != Rules(source / path))
        folders_with_new_rules.insert(path.parent_path());
    }
    RemoveAll(tree / path);
    if (wanted.contains(path)) {
      copies.emplace_back(fs::last_write_time(source / path, error), path);
    } else if (path.extension() == ".c") {
      RemoveAll((tree / path).replace_extension("o"));
    }
  }
  // Objects do not depend on the flags that they were compiled with.
  for (const fs::path& folder : folders_with_new_rules) RemoveProducts(tree, folder, wanted);

  // Each copy is newer than every product, and they keep their order among themselves.
  std::ranges::sort(copies);
  auto time = fs::file_time_type::clock::now();
  for (const auto& [modified, path] : copies) {
    RETURN_IF_ERROR(Copy(source / path, tree / path));
    fs::last_write_time(tree / path, time += std::chrono::nanoseconds(100), error);
  }
  return !folders_with_new_rules.empty();
}

}  // namespace pgresidue
