#include "postgres/cluster/counts.h"

#include "base/files.h"
#include "base/tools.h"
#include "google/protobuf/json/json.h"
#include "pgresidue/v1/gcov.pb.h"
#include "postgres/build/build.h"
#include "postgres/build/make.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> FilesBelow(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

absl::Status AddReport(const std::string& json, const fs::path& folder, Counts& counts) {
  v1::GcovReport report;
  RETURN_IF_ERROR(
      google::protobuf::json::JsonStringToMessage(json, &report, {.ignore_unknown_fields = true}));
  for (const v1::GcovReport::File& file : report.files()) {
    auto& lines = counts[(folder / file.file()).lexically_normal()];
    for (const v1::GcovReport::Line& line : file.lines()) {
      LineCount& total = lines[line.line_number()];
      total.runs += line.count();
      total.branches.resize(std::max<size_t>(total.branches.size(), line.branches_size()));
      for (int i = 0; i < line.branches_size(); ++i) total.branches[i] += line.branches(i).count();
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Counts> ReadCounts(const ClusterPlan& plan) {
  Counts counts;
  if (!plan.counts) return counts;
  ASSIGN_OR_RETURN(const fs::path gcov, FindCompilerTool("gcov"));
  const fs::path all_notes = plan.install.share / kNotesFolder;
  const std::vector<fs::path> all_data = FilesBelow(plan.counts->path());
  for (const fs::path& notes : FilesBelow(all_notes)) {
    // It wants the two side by side, and takes a file without data to have never run.
    ASSIGN_OR_RETURN(const TemporaryFolder pair, TemporaryFolder::Create());
    RETURN_IF_ERROR(Copy(notes, pair.path() / "unit.gcno"));
    const fs::path name = notes.lexically_relative(all_notes).replace_extension("gcda");
    for (const fs::path& data : all_data) {
      if (data.string().ends_with("/" + name.string()))
        RETURN_IF_ERROR(Copy(data, pair.path() / "unit.gcda"));
    }
    ASSIGN_OR_RETURN(
        const std::string json,
        RunChecked({{gcov, "--json-format", "--stdout", "--branch-probabilities", "unit.gcno"},
                    CleanEnvironment(),
                    pair.path()},
                   "gcov"));
    // A file of data alone has no lines, and is still counted.
    counts[fs::path(name).replace_extension("c")];
    RETURN_IF_ERROR(AddReport(json, name.parent_path(), counts));
  }
  return counts;
}

}  // namespace pgresidue
