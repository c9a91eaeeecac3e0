#pragma once

#include <memory>
#include <vector>

#include "postgres/build/instrument.h"

namespace pgresidue {

// A basic block of a traced function.
struct Edge {
  uint32_t slot = 0;
  Interest interest = Interest::kNone;
};

// The edges that one cluster's processes reach. For one thread.
class EdgeLog {
 public:
  // Creates the file for the server to map. `traced` is the text of its install's kTracedFile.
  static absl::StatusOr<std::unique_ptr<EdgeLog>> Create(const std::filesystem::path& file,
                                                         const std::string& traced);
  EdgeLog(const EdgeLog&) = delete;
  ~EdgeLog();

  // Makes every edge count as not reached.
  void Reset();
  // Those that were reached for the first time since then, and since the last call.
  std::vector<Edge> Take();

 private:
  struct Stretch {
    uint32_t last_slot = 0;
    Interest interest = Interest::kNone;
  };

  explicit EdgeLog(EdgeMap* map) : map_(map) {}

  EdgeMap* const map_;
  std::map<uint32_t, Stretch> stretches_;  // By first slot.
  uint32_t taken_ = 0;
};

}  // namespace pgresidue
