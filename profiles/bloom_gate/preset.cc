// The preset "published": the cells of the pgsql-hackers thread that proposed the gate, and more.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "profiles/cell_group.h"
#include "profiles/profile.h"

namespace pgresidue {
namespace {

using Cell = v1::BenchmarkCell;

constexpr std::string_view kSource =
    "Fei Changhong on pgsql-hackers, July 2024, \"Optimize commit performance with a large number "
    "of 'on commit delete rows' temp tables\", against PostgreSQL commit 98347b5a";
constexpr std::string_view kPublishedBaseline = "head-98347b5a";
constexpr std::string_view kShapes = "insert-one, filter size and hash count";
constexpr std::string_view kThresholds = "insert-one, thresholds";
constexpr std::string_view kThresholdsOnDisk = "insert-one, thresholds on disk";

// Our gate, set up as one of the thread's designs or something in between.
Cell GateCell(std::string_view section, int tables, std::string_view name, std::string_view size,
              int hashes, int threshold) {
  Cell cell;
  cell.set_section(section);
  cell.set_workload(section.substr(0, section.find(',')));
  cell.set_table_kind("local");
  cell.set_tables(tables);
  cell.set_touched(tables);
  cell.mutable_variant()->set_name(name);
  for (const auto& [setting, value] : {std::pair("on_commit_filter_size", std::string(size)),
                                       {"on_commit_filter_hashes", absl::StrCat(hashes)},
                                       {"on_commit_filter_threshold", absl::StrCat(threshold)}}) {
    v1::Setting& added = *cell.mutable_variant()->add_settings();
    added.set_name(setting);
    added.set_value(value);
  }
  return cell;
}

// The file lists a workload's baseline before its variants, which are named DESIGN-threshold-N.
CellGroup PublishedSection(const std::string& workload) {
  CellGroup section;
  std::map<int, double> baseline_tps;
  for (const std::string_view line :
       absl::StrSplit(EmbeddedFiles().at("bloom_gate/published-tps.csv"), '\n')) {
    const std::vector<std::string> row = absl::StrSplit(line, ',');
    if (row[0] != workload) continue;
    const std::string& variant = row[1];
    const int tables = std::stoi(row[2]);
    const double tps = std::stod(row[3]);
    if (variant == kPublishedBaseline) {
      baseline_tps[tables] = tps;
      continue;
    }
    const bool first = variant.starts_with("first");
    Cell cell = GateCell(workload + ", published designs", tables, variant, first ? "1MB" : "1kB",
                         first ? 10 : 2, std::stoi(variant.substr(variant.rfind('-') + 1)));
    cell.mutable_published()->set_baseline_tps(baseline_tps.at(tables));
    cell.mutable_published()->set_target_tps(tps);
    cell.mutable_published()->set_ratio(tps / baseline_tps.at(tables));
    section.cells.push_back(std::move(cell));
  }
  std::ranges::stable_sort(section.cells, {}, &Cell::tables);
  return section;
}

// One table with a threshold of 1 is the cell in which the first design lost.
CellGroup ShapeSection() {
  CellGroup section;
  for (const std::string_view size : {"1kB", "1MB"}) {
    for (const int hashes : {2, 10}) {
      section.cells.push_back(
          GateCell(kShapes, 1, absl::StrCat(size, ", ", hashes, " hashes"), size, hashes, 1));
    }
  }
  return section;
}

CellGroup ThresholdSection(std::string_view title, const std::filesystem::path& data_dir) {
  CellGroup section = {data_dir};
  for (const int tables : {1, 2, 5, 10}) {
    for (const int threshold : {1, 2, 5, 10}) {
      section.cells.push_back(
          GateCell(title, tables, absl::StrCat("threshold ", threshold), "1kB", 2, threshold));
    }
  }
  return section;
}

const Cell* Find(const v1::BenchmarkResult& result, std::string_view section,
                 std::string_view variant) {
  const auto found = std::ranges::find_if(result.cells(), [&](const Cell& cell) {
    return cell.section() == section && cell.variant().name() == variant;
  });
  return found == result.cells().end() ? nullptr : &*found;
}

void ConcludeShapes(v1::BenchmarkResult& result) {
  const Cell* size = Find(result, kShapes, "1MB, 2 hashes");
  const Cell* hashes = Find(result, kShapes, "1kB, 10 hashes");
  if (size == nullptr || hashes == nullptr) return;
  const auto is_worse = [](const Cell& cell, const Cell& other) {
    return cell.outcome() == Cell::OUTCOME_REGRESSION &&
           cell.ratio_interval().high() < other.ratio_interval().low();
  };
  std::string_view cause =
      "This run cannot tell whether size or hash count slows the first design more";
  if (is_worse(*size, *hashes)) {
    cause = "The filter's size slows the first design more than its hash count";
  } else if (is_worse(*hashes, *size)) {
    cause = "The hash count slows the first design more than its filter's size";
  }
  result.add_conclusions(absl::StrFormat(
      "%s: with one table, 1MB alone has a ratio of %.3f, and 10 hashes alone %.3f.", cause,
      size->ratio(), hashes->ratio()));
}

// With a threshold of 1 the gate always applies, so those cells show from where on it pays.
void ConcludeThresholds(std::string_view section, v1::BenchmarkResult& result) {
  std::map<Cell::Outcome, std::vector<int>> tables;
  std::string file_system;
  for (const Cell& cell : result.cells()) {
    if (cell.section() != section || cell.variant().name() != "threshold 1") continue;
    tables[cell.outcome()].push_back(cell.tables());
    file_system = cell.file_system();
  }
  if (tables.empty()) return;
  std::vector<std::string> parts;
  for (const auto& [outcome, words] : {std::pair(Cell::OUTCOME_GAIN, "gains"),
                                       {Cell::OUTCOME_REGRESSION, "loses"},
                                       {Cell::OUTCOME_NO_DIFFERENCE, "makes no difference"},
                                       {Cell::OUTCOME_TOO_NOISY, "is hidden by noise"}}) {
    if (!tables.contains(outcome)) continue;
    parts.push_back(absl::StrCat(words, " with ", absl::StrJoin(tables[outcome], ", "),
                                 tables[outcome] == std::vector{1} ? " table" : " tables"));
  }
  result.add_conclusions(absl::StrCat("With a threshold of 1", file_system.empty() ? "" : " on ",
                                      file_system, ", the gate ", absl::StrJoin(parts, "; "), "."));
}

std::vector<CellGroup> Plan(const v1::Benchmark& benchmark) {
  std::vector<CellGroup> sections = {
      PublishedSection("insert-one"), PublishedSection("insert-all"), ShapeSection(),
      ThresholdSection(kThresholds, ""),
      ThresholdSection(kThresholdsOnDisk,
                       benchmark.data_dir().empty() ? "/var/tmp" : benchmark.data_dir())};
  const auto excludes = [](const auto& wanted, const auto& value) {
    return !wanted.empty() && std::ranges::count(wanted, value) == 0;
  };
  for (CellGroup& section : sections) {
    std::erase_if(section.cells, [&](const Cell& cell) {
      return excludes(benchmark.workloads(), cell.workload()) ||
             excludes(benchmark.tables(), cell.tables());
    });
  }
  return sections;
}

void Conclude(v1::BenchmarkResult& result) {
  result.set_published_source(kSource);
  ConcludeShapes(result);
  ConcludeThresholds(kThresholds, result);
  ConcludeThresholds(kThresholdsOnDisk, result);
}

}  // namespace

Profile::Preset PublishedPreset() {
  return {"published",
          Plan,
          Conclude,
          {"on_commit_skip_empty", "on_commit_quiet_locks", "temp_buffers_lookup",
           "temp_forks_cache", "on_commit_reset_btree"}};
}

}  // namespace pgresidue
