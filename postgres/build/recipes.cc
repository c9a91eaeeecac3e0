#include "postgres/build/recipes.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/build/meson.h"
#include "postgres/build/shipped.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

std::string VersionOf(const Source& source) {
  const bool uses_meson = NeedsMeson(source.manifest);
  std::string version = "of unknown version";
  RE2::PartialMatch(
      ReadFile(source.root / (uses_meson ? "meson.build" : "configure")).value_or(""),
      RE2(uses_meson ? R"(\bversion\s*:\s*'([^']*))" : "\nPACKAGE_VERSION='([^']*)", RE2::Latin1),
      &version);
  return version;
}

absl::Status AddEmbedded(const fs::path& folder, PatchSet& set) {
  for (const auto& [name, content] : EmbeddedFiles()) {
    const fs::path path(name);
    if (path.parent_path() != folder || path.extension() != ".patch") continue;
    RETURN_IF_ERROR(AddPatches(path.filename().string(), content, set));
  }
  return absl::OkStatus();
}

// Each line of `table` is a file, and the number of one of its hunks or else "all".
std::string Without(std::string_view table, std::string_view diff) {
  const std::set<std::string> omitted = absl::StrSplit(table, '\n');
  std::string kept;
  std::string file;
  int hunk = 0;
  for (const std::string_view line : absl::StrSplit(diff, '\n')) {
    if (line.starts_with("diff --git ")) {
      file = line.substr(line.rfind(" b/") + 3);
      hunk = 0;
    }
    if (line.starts_with("@@ ")) ++hunk;
    if (omitted.contains(file + "\tall") || omitted.contains(absl::StrCat(file, "\t", hunk)))
      continue;
    absl::StrAppend(&kept, line, "\n");
  }
  return kept;
}

absl::StatusOr<std::vector<PatchFile>> OurPatches(int major, bool seeded_faults) {
  const fs::path folder(DefaultSeries().folder);
  PatchSet set;
  std::vector<PatchFile>& patches = set.patches;
  RETURN_IF_ERROR(AddEmbedded(folder / absl::StrCat(std::min(major, DefaultSeries().newest)), set));
  if (major > DefaultSeries().newest) {
    const std::string_view omitted = EmbeddedFiles().at((folder / "later/omit.tsv").string());
    std::erase_if(patches,
                  [&](const PatchFile& patch) { return absl::StrContains(omitted, patch.name); });
    for (PatchFile& patch : patches) {
      for (std::string& diff : patch.diffs) diff = Without(omitted, diff);
    }
    RETURN_IF_ERROR(AddEmbedded(folder / "later", set));
  }
  if (patches.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(DefaultSeries().title,
                                                   " does not exist for PostgreSQL ", major,
                                                   "; give --patch or --no-patch"));
  }
  if (seeded_faults) RETURN_IF_ERROR(AddEmbedded(folder / "faults", set));
  return patches;
}

absl::StatusOr<PatchSet> UserPatches(const v1::Subject& subject) {
  PatchSet set = {.passed_over = {subject.passed_over().begin(), subject.passed_over().end()}};
  for (const v1::Patch& patch : subject.patches()) {
    RETURN_IF_ERROR(patch.has_file() ? AddPatches(fs::path(patch.file().name()).filename().string(),
                                                  patch.file().content(), set)
                                     : AddPatchesAt(patch.path(), set));
  }
  return set;
}

Recipe Unpatched(Source source, int release, const v1::Subject& subject, bool assertions) {
  Recipe recipe = {
      .assertions = assertions,
      .configure_args = {subject.configure_args().begin(), subject.configure_args().end()},
      .sanitize = subject.sanitize(),
      .title =
          absl::StrCat(subject.sanitize() ? "sanitized " : "", "PostgreSQL ", VersionOf(source))};
  if (!source.commit.empty()) {
    absl::StrAppend(&recipe.title, " at ", source.commit.substr(0, 10),
                    source.uncommitted_changes ? " plus uncommitted changes" : "");
  } else if (release == 0) {
    absl::StrAppend(&recipe.title, " from ", source.origin);
  }
  // If a release does not build as it is, the machine is at fault.
  if (release != 0 && recipe.configure_args.empty()) {
    recipe.on_failure = absl::StatusCode::kUnavailable;
  }
  recipe.source = std::move(source);
  return recipe;
}

}  // namespace

absl::StatusOr<Recipes> ChooseRecipes(const v1::Subject& subject, bool assertions,
                                      const fs::path& cache, Reporter& reporter) {
  Recipes recipes;
  const auto set_baseline = [&](Source source, int release) {
    recipes.baseline_release = release;
    recipes.baseline = Unpatched(std::move(source), release, subject, assertions);
    recipes.baseline->log_artifact = "baseline-build.log";
  };

  if (!subject.target().has_install() && !subject.target().has_dsn()) {
    const std::string location = subject.target().has_source() ? subject.target().source() : "18";
    const int release = recipes.target_release = MajorVersion(location);
    const bool gets_ours = subject.seeded_faults() || subject.gate() ||
                           (release != 0 && subject.patches().empty() && !subject.no_patch());
    ASSIGN_OR_RETURN(PatchSet given, UserPatches(subject));
    std::vector<PatchFile>& patches = given.patches;
    if (gets_ours && release != 0) RETURN_IF_ERROR(OurPatches(release, false).status());
    ASSIGN_OR_RETURN(const Source source, GetSource(location, cache, reporter));
    Recipe& target = recipes.target.emplace(Unpatched(source, release, subject, assertions));
    if (!patches.empty()) {
      absl::StrAppend(
          &target.title, " with ",
          patches.size() == 1 ? patches[0].name : absl::StrCat(patches.size(), " patches"));
      target.on_failure = absl::StatusCode::kInvalidArgument;
    }
    if (gets_ours) {
      ASSIGN_OR_RETURN(
          const std::vector<PatchFile> ours,
          OurPatches(LeadingNumber(VersionOf(source).c_str()), subject.seeded_faults()));
      absl::StrAppend(&target.title, patches.empty() ? " with " : " and ", DefaultSeries().title,
                      subject.seeded_faults() ? " and its seeded faults" : "");
      patches.insert(patches.end(), ours.begin(), ours.end());
    }
    target.patches = std::move(patches);
    target.passed_over = std::move(given.passed_over);
    if (!target.patches.empty()) target.scope = {source};

    if (!subject.base_ref().empty()) {
      ASSIGN_OR_RETURN(Source base, GetBase(location, source, subject.base_ref(), cache, reporter));
      if (base.sha256 == source.sha256 && target.patches.empty()) {
        reporter.Notice("The target's source is the same as that of " + subject.base_ref() +
                        ", so no finding can be due to a change in it.");
      }
      target.changed_files = Differences(base.manifest, source.manifest);
      std::erase_if(target.changed_files, [](const std::string& path) {
        return !path.ends_with(".c") && !path.ends_with(".l") && !path.ends_with(".y");
      });
      target.scope = {base};
      set_baseline(std::move(base), 0);
    } else if (!target.patches.empty() &&
               subject.baseline().kind_case() == v1::ServerSpec::KIND_NOT_SET) {
      set_baseline(source, release);
    }
  }
  if (subject.baseline().has_source()) {
    ASSIGN_OR_RETURN(Source source, GetSource(subject.baseline().source(), cache, reporter));
    set_baseline(std::move(source), MajorVersion(subject.baseline().source()));
  }
  return recipes;
}

}  // namespace pgresidue
