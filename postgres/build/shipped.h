#pragma once

// The patches and extensions that come with the program. This folder says what it needs to know of
// them, and profiles/ defines the functions.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"
#include "base/status.h"

namespace pgresidue {

class CacheEntry;

// Patches of our own.
struct PatchSeries {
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

// Gives global temporary tables to a database that creates it, in the sessions that LOAD it.
struct ShippedExtension {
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

// What a version gets if it is given no other patches.
const PatchSeries& DefaultSeries();
std::vector<const ShippedExtension*> ShippedExtensions();

// The data of profiles/ by their paths below it, and the files of patches/, compiled in.
const std::map<std::string_view, std::string_view>& EmbeddedFiles();

}  // namespace pgresidue
