#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"
#include "postgres/source/cache.h"

namespace pgresidue {

// Digests of what one baseline has answered, kept in the cache, so that a second search with the
// same seed runs only the target. Any number of processes may share them. A digest that is lost or
// damaged only makes the baseline run again.
class Answers {
 public:
  // Keeps nothing.
  Answers() = default;
  // `baseline` differs whenever the answers might.
  Answers(const std::filesystem::path& cache, std::string_view baseline, uint64_t seed);

  bool Has(const v1::Scenario& scenario, uint64_t digest) const;
  void Add(const v1::Scenario& scenario, uint64_t digest);

 private:
  CacheEntry entry_;
  std::filesystem::path file_;
  std::vector<uint64_t> sorted_;
};

}  // namespace pgresidue
