#pragma once

#include "base/reporter.h"
#include "verifier/triage/plan.h"

namespace pgresidue {

// Where a search's kept scenarios come from and go to: the request's file and the artifact
// "corpus", or else the cache. A search of a fixed number of scenarios leaves the cache alone, so
// that it repeats.
class CorpusKeeper {
 public:
  // Says in the plan whether it steers, and from which scenarios. INVALID_ARGUMENT for a bad file.
  static absl::StatusOr<CorpusKeeper> Open(Plan& plan, Reporter& reporter);

  void Save(const v1::KeptScenarios& kept, Reporter& reporter) const;

 private:
  bool has_file_ = false;
  std::optional<CacheEntry> entry_;
};

}  // namespace pgresidue
