#pragma once

// All that the engine knows of particular patches and extensions. Each has a folder here, and a
// line in profiles.cc. A profile applies to a server by what that server has, never by its name.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"

namespace pgresidue {

class CacheEntry;
struct CellGroup;
struct Notice;
namespace v1 {
class Benchmark;
class BenchmarkResult;
class Stats;
}  // namespace v1

// Every part may be absent.
struct Profile {
  // Patches of our own. A version that is given no others gets those of the first profile.
  struct Series {
    std::string_view title;
    // Among the embedded files: MAJOR/*.patch, and faults/ with its patch and faults.tsv. A major
    // after `newest` gets that one's patches, less the patches and hunks of later/omit.tsv, and
    // later/*.patch.
    std::string_view folder;
    int newest = 0;
    std::string_view fault_setting;
    // The tests that it adds to the regression suite, separated by spaces.
    std::string_view own_test;
  };

  // A setting that makes the server report on each commit.
  struct Trace {
    std::string_view step_kind;
    std::string_view setting;
    // SQL that fails where the server lacks it.
    std::string_view probe;
    // Adds to the stats if the notice is such a report.
    void (*count)(const Notice& notice, v1::Stats& stats);
    // In a clause, how the stats show that tables were skipped; empty if they do not.
    std::string (*skips)(const v1::Stats& stats);
  };

  // Gives global temporary tables to a database that creates it, in the sessions that LOAD it.
  struct Extension {
    std::string name;
    // The release that our builds of one major version get, and its bugs as a known-findings file.
    int major = 0;
    std::string_view title;
    std::string_view known_findings;
    // An entry whose "install" is that of `build` with the extension added. With `must_work`, it
    // has been seen to work there.
    absl::StatusOr<CacheEntry> (*install)(const CacheEntry& build, bool must_work,
                                          const std::vector<std::string>& initdb_args,
                                          const std::filesystem::path& cache, Reporter& reporter);
  };

  // A benchmark with fixed cells.
  struct Preset {
    std::string_view name;
    // One group for each section. The cells have no names yet.
    std::vector<CellGroup> (*plan)(const v1::Benchmark& benchmark);
    void (*conclude)(v1::BenchmarkResult& result);
    // Among `settings`, those of patches that it must not measure.
    std::vector<std::string> switched_off;
  };

  // Settings that scenarios draw values for, and that benchmarks report.
  std::map<std::string, std::vector<std::string>> settings;
  std::optional<Series> series;
  std::optional<Trace> trace;
  std::optional<Extension> extension;
  std::optional<Preset> preset;
};

const std::vector<Profile>& AllProfiles();

// One part of every profile that has it, as in PartsOf(&Profile::trace).
template <typename Part>
std::vector<const Part*> PartsOf(std::optional<Part> Profile::* part) {
  std::vector<const Part*> parts;
  for (const Profile& profile : AllProfiles()) {
    if (profile.*part) parts.push_back(&*(profile.*part));
  }
  return parts;
}

// The data of this folder by their paths below it, and the files of patches/, compiled in.
const std::map<std::string_view, std::string_view>& EmbeddedFiles();

}  // namespace pgresidue
