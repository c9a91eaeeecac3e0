#pragma once

#include <string>
#include <string_view>

#include "pgresidue/v1/job.pb.h"

namespace pgresidue::report {

// All that reports know of a kind of run. A new kind that the defaults suit needs no entry.
struct KindTraits {
  // The command that makes such a run.
  std::string command;
  // The word for its pass. With no bar to clear, a measurement has passed nothing.
  std::string_view passed = "PASS";
  bool has_seed = false;
  bool uses_baseline = true;
  // Whether its verdict says how its target stands.
  bool judges_target = true;
  // Whether its result is figures or a commit, rather than findings.
  bool measures = false;
};

KindTraits TraitsOf(const v1::RunSpec& spec);

}  // namespace pgresidue::report
