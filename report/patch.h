#pragma once

// What a run learnt about a patch: its coverage, its mutants, and where a finding first shows.

#include <string>
#include <vector>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

struct Listing {
  std::string title;
  std::string summary;
  // Lines to show as they are; there may be none.
  std::string caption;
  std::string code;
  const char* language = "text";
  // Names, each with a count.
  std::vector<std::pair<std::string, std::string>> rows;
};

// As git prints it, for each patch, within 70 columns. Empty if the run recorded none.
std::string Diffstat(const v1::ServerDescription& server);

// One for each of those that the run has. `most` limits the lines or mutants that are shown.
std::vector<Listing> PatchListings(const v1::Run& run, int most);

}  // namespace pgresidue::report
