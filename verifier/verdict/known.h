#pragma once

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "pgresidue/v1/finding.pb.h"

namespace pgresidue {

using KnownList = google::protobuf::RepeatedPtrField<v1::KnownFinding>;

inline constexpr std::string_view kNamedBySite = "v3-";

// The fingerprint of the only cause at a site. Findings get it when their run ends.
inline std::string NameOfSite(const std::string& site) {
  return absl::StrCat(kNamedBySite, Sha256(site).substr(0, 12));
}

// The entry that lists the finding under any of its names or as another form, or null. What was
// accepted as another's bug is not excused once the baseline lacks it.
inline const v1::KnownFinding* FindKnown(const KnownList& known, const v1::Finding& finding) {
  for (const v1::KnownFinding& entry : known) {
    const bool was_anothers =
        entry.origin() != v1::ORIGIN_UNSPECIFIED && entry.origin() != v1::ORIGIN_PATCH;
    if (was_anothers && finding.origin() == v1::ORIGIN_PATCH) continue;
    const auto has = [&](const std::string& need) {
      return absl::c_linear_search(finding.features(), need);
    };
    const bool is_other_form =
        !finding.site().empty() &&
        (entry.site() == finding.site() || entry.fingerprint() == NameOfSite(finding.site())) &&
        absl::c_all_of(entry.needs(), has);
    if (is_other_form || entry.fingerprint() == finding.fingerprint() ||
        absl::c_linear_search(finding.former_fingerprints(), entry.fingerprint())) {
      return &entry;
    }
  }
  return nullptr;
}

}  // namespace pgresidue
