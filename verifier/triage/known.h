#pragma once

#include "absl/algorithm/container.h"
#include "pgresidue/v1/finding.pb.h"

namespace pgresidue {

using KnownList = google::protobuf::RepeatedPtrField<v1::KnownFinding>;

// The entry that lists the finding under any of its names, or null.
inline const v1::KnownFinding* FindKnown(const KnownList& known, const v1::Finding& finding) {
  for (const v1::KnownFinding& entry : known) {
    if (entry.fingerprint() == finding.fingerprint() ||
        absl::c_linear_search(finding.former_fingerprints(), entry.fingerprint())) {
      return &entry;
    }
  }
  return nullptr;
}

}  // namespace pgresidue
