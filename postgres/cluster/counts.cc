#include "postgres/cluster/counts.h"

#include "base/files.h"
#include "base/tools.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "postgres/build/build.h"
#include "postgres/build/make.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;
using google::protobuf::Value;

const Value& Member(const Value& object, const char* name) {
  const auto found = object.struct_value().fields().find(name);
  return found == object.struct_value().fields().end() ? Value::default_instance() : found->second;
}

std::vector<fs::path> FilesBelow(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

// gcov names a file as the compiler did, from the folder of the object.
absl::Status AddReport(const std::string& json, const fs::path& folder, Counts& counts) {
  Value report;
  RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(json, &report));
  for (const Value& file : Member(report, "files").list_value().values()) {
    auto& lines = counts[(folder / Member(file, "file").string_value()).lexically_normal()];
    for (const Value& line : Member(file, "lines").list_value().values()) {
      LineCount& total = lines[static_cast<int>(Member(line, "line_number").number_value())];
      total.runs += static_cast<int64_t>(Member(line, "count").number_value());
      const auto& branches = Member(line, "branches").list_value().values();
      total.branches.resize(std::max<size_t>(total.branches.size(), branches.size()));
      for (int i = 0; i < branches.size(); ++i)
        total.branches[i] += static_cast<int64_t>(Member(branches[i], "count").number_value());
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
