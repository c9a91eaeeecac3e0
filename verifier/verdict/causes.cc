#include "verifier/verdict/causes.h"

#include <algorithm>
#include <set>
#include <vector>

namespace pgresidue {
namespace {

// Without those that say only where a bug lives, or that almost every repro has.
std::set<std::string> EssentialFeatures(const v1::Finding& finding) {
  std::set<std::string> features(finding.features().begin(), finding.features().end());
  for (const char* common : {"begin", "global-table", "native"}) features.erase(common);
  return features;
}

bool ShareCause(const v1::Finding& one, const v1::Finding& other) {
  const auto standing = [](const v1::Finding& each) {
    return std::tuple(each.origin(), each.known(), each.note(), each.undecided(), each.intended(),
                      each.site(), each.has_workload());
  };
  if (standing(one) != standing(other)) return false;
  const std::set<std::string> ours = EssentialFeatures(one);
  const std::set<std::string> theirs = EssentialFeatures(other);
  if (one.site().empty()) {
    return one.minimal() && other.minimal() && !ours.empty() && one.property() == other.property() &&
           one.sqlstate() == other.sqlstate() && std::ranges::equal(one.features(), other.features());
  }
  return ours.empty() || theirs.empty() ||
         std::ranges::any_of(ours, [&](const std::string& each) { return theirs.contains(each); });
}

auto Plainness(const v1::Finding& finding) {
  return std::tuple(!finding.minimal(), finding.reproduced() == 0, finding.features_size(),
                    finding.repro_statements(), finding.fingerprint());
}

}  // namespace

void GroupByCause(Findings& findings) {
  std::vector<std::vector<v1::Finding>> causes;
  for (v1::Finding& finding : findings) {
    std::vector<v1::Finding> forms(finding.other_forms().begin(), finding.other_forms().end());
    finding.clear_other_forms();
    forms.push_back(finding);
    auto place = causes.size();
    for (size_t i = causes.size(); i-- > 0;) {
      const auto is_related = [&](const v1::Finding& each) { return ShareCause(each, finding); };
      if (std::ranges::none_of(causes[i], is_related)) continue;
      forms.insert(forms.end(), causes[i].begin(), causes[i].end());
      causes.erase(causes.begin() + static_cast<ptrdiff_t>(place = i));
    }
    causes.insert(causes.begin() + static_cast<ptrdiff_t>(place), std::move(forms));
  }
  findings.Clear();
  for (std::vector<v1::Finding>& forms : causes) {
    std::ranges::sort(forms, {}, Plainness);
    v1::Finding& plainest = *findings.Add() = forms[0];
    plainest.mutable_other_forms()->Add(forms.begin() + 1, forms.end());
    for (const v1::Finding& form : forms)
      plainest.set_found_after_seconds(std::min(plainest.found_after_seconds(), form.found_after_seconds()));
  }
}

}  // namespace pgresidue
