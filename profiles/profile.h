#pragma once

// All that the engine knows of particular patches and extensions. Each has a folder here, and a
// line in profiles.cc. A profile applies to a server by what that server has, never by its name.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "postgres/build/shipped.h"

namespace pgresidue {

struct CellGroup;
struct Notice;
namespace v1 {
class Benchmark;
class BenchmarkResult;
class Stats;
}  // namespace v1

// Every part may be absent.
struct Profile {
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
  std::optional<PatchSeries> series;
  std::optional<Trace> trace;
  std::optional<ShippedExtension> extension;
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

}  // namespace pgresidue
