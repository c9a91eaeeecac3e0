#include "verifier/compare/answers.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

// A million scenarios for each seed, and the seeds that were used last.
constexpr size_t kMostBytes = 8 << 20;
constexpr size_t kMostSeeds = 20;

uint64_t KeyOf(const v1::Scenario& scenario, uint64_t digest) {
  return std::stoull(Sha256(absl::StrCat(digest, scenario.SerializeAsString())).substr(0, 16),
                     nullptr, 16);
}

void RemoveOldest(const std::filesystem::path& folder) {
  std::multimap<std::filesystem::file_time_type, std::filesystem::path> files;
  std::error_code ignored;
  for (const std::filesystem::path& file : ListFolder(folder)) {
    if (file.extension() == ".digests") files.emplace(last_write_time(file, ignored), file);
  }
  for (; files.size() > kMostSeeds; files.erase(files.begin()))
    remove(files.begin()->second, ignored);
}

}  // namespace

Answers::Answers(const std::filesystem::path& cache, std::string_view baseline, uint64_t seed) {
  const absl::StatusOr<CacheEntry> entry =
      CacheEntry::Open(cache, "clusters", CacheKey({"answers", baseline}));
  if (!entry.ok() ||
      !entry->Fill("a baseline's answers", [](const auto&) { return absl::OkStatus(); }).ok())
    return;
  entry_ = *entry;
  RemoveOldest(entry_.path());
  file_ = entry_.path() / absl::StrCat(seed, ".digests");
  const std::string bytes = ReadFile(file_, 2 * kMostBytes).value_or("");
  sorted_.resize(bytes.size() / sizeof(uint64_t));
  if (!sorted_.empty())
    std::memcpy(sorted_.data(), bytes.data(), sorted_.size() * sizeof(uint64_t));
  std::ranges::sort(sorted_);
}

bool Answers::Has(const v1::Scenario& scenario, uint64_t digest) const {
  return std::ranges::binary_search(sorted_, KeyOf(scenario, digest));
}

void Answers::Add(const v1::Scenario& scenario, uint64_t digest) {
  if (file_.empty() || Has(scenario, digest)) return;
  const uint64_t key = KeyOf(scenario, digest);
  std::ofstream file(file_, std::ios::binary | std::ios::app);
  if (file && static_cast<size_t>(file.tellp()) < kMostBytes)
    file.write(reinterpret_cast<const char*>(&key), sizeof key);
}

}  // namespace pgresidue
