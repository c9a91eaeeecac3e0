#pragma once

#include <set>
#include <string>

#include "pgresidue/v1/job.pb.h"
#include "verifier/postgres/provision.h"
#include "verifier/steps/step_kind.h"

namespace pgresidue {

// All that a search process needs. What it refers to must outlive it.
struct Plan {
  const v1::Subject& subject;
  const Sides& sides;
  // With the findings that we ship for pgtt among the known ones.
  v1::Verification options;
  Repertoire repertoire;

  std::set<std::string, std::less<>> Skipped() const {
    return {options.skip().begin(), options.skip().end()};
  }
};

}  // namespace pgresidue
