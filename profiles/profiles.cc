#include "profiles/profile.h"

namespace pgresidue {

Profile BloomGate();
Profile Pgtt();

const std::vector<Profile>& AllProfiles() {
  static const auto* const profiles = new std::vector<Profile>{BloomGate(), Pgtt()};
  return *profiles;
}

const PatchSeries& DefaultSeries() { return *PartsOf(&Profile::series).front(); }

std::vector<const ShippedExtension*> ShippedExtensions() { return PartsOf(&Profile::extension); }

}  // namespace pgresidue
