#pragma once

#include <memory>
#include <random>
#include <unordered_map>

#include "pgresidue/v1/scenario.pb.h"
#include "verifier/execute/history.h"

namespace pgresidue {

// Keeps, for each edge that a search has reached, the cheapest scenario that did so, and chooses
// which of them the next scenario is made from. For one thread.
class Guide {
 public:
  explicit Guide(uint64_t seed) : random_(seed) {}

  // Notes the edges of a scenario that was judged right.
  void Learn(const v1::Scenario& scenario, const History& history);

  bool empty() const { return edges_.empty(); }
  // Most often one that reaches changed code which few others do, and which has had few turns. The
  // guide must not be empty.
  v1::KeptScenario Choose();

  // The kept scenarios, the most promising first.
  std::vector<v1::KeptScenario> Best(size_t most) const;

 private:
  struct Entry {
    std::shared_ptr<const v1::Scenario> scenario;
    int step = 0;
    int length = 0;  // Up to the end of that step's episode.
    int cost = 0;
    int turns = 0;

    v1::KeptScenario Kept() const;
  };
  struct Record {
    Interest interest = Interest::kNone;
    int scenarios = 0;
    std::shared_ptr<Entry> cheapest;
  };

  // The entries with an edge of this interest, each with the promise of its rarest.
  std::vector<std::pair<double, Entry*>> Weigh(Interest interest) const;

  std::mt19937_64 random_;
  std::unordered_map<uint32_t, Record> edges_;
};

}  // namespace pgresidue
