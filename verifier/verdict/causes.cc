#include "verifier/verdict/causes.h"

#include <algorithm>
#include <set>
#include <vector>

#include "verifier/verdict/known.h"

namespace pgresidue {
namespace {

// Without those that say only where a bug lives or where its statements came from, or that almost
// every repro has.
std::set<std::string> EssentialFeatures(const v1::Finding& finding) {
  std::set<std::string> features(finding.features().begin(), finding.features().end());
  for (const char* common : {"begin", "second-connection", "global-table", "native", "source-tests",
                             "patch-tests", "user-sql"})
    features.erase(common);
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
    return one.minimal() && other.minimal() && !ours.empty() &&
           one.property() == other.property() && one.sqlstate() == other.sqlstate() &&
           std::ranges::equal(one.features(), other.features());
  }
  const bool same_stack =
      !one.backtrace().empty() && std::ranges::equal(one.backtrace(), other.backtrace());
  return same_stack || ours.empty() || theirs.empty() ||
         std::ranges::any_of(ours, [&](const std::string& each) { return theirs.contains(each); });
}

auto Plainness(const v1::Finding& finding) {
  const bool is_others = std::ranges::any_of(finding.scenario().steps(), [](const v1::Step& step) {
    return !step.parts().empty() && !step.parts(0).source().empty();
  });
  return std::tuple(!finding.minimal(), finding.reproduced() == 0, is_others,
                    finding.features_size(), finding.repro_statements(), finding.fingerprint());
}

}  // namespace

std::vector<v1::Finding> FormsOf(v1::Finding finding) {
  std::vector<v1::Finding> forms(finding.other_forms().begin(), finding.other_forms().end());
  finding.clear_other_forms();
  if (finding.fingerprint().starts_with(kNamedBySite) && !finding.former_fingerprints().empty()) {
    finding.set_fingerprint(*finding.former_fingerprints().rbegin());
    finding.mutable_former_fingerprints()->RemoveLast();
  }
  forms.insert(forms.begin(), std::move(finding));
  return forms;
}

void GroupByCause(Findings& findings, const Findings& saved) {
  std::vector<std::vector<v1::Finding>> causes;
  for (const v1::Finding& finding : findings) {
    std::vector<v1::Finding> forms = FormsOf(finding);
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
      plainest.set_found_after_seconds(
          std::min(plainest.found_after_seconds(), form.found_after_seconds()));
  }
  for (v1::Finding& finding : findings) {
    if (finding.site().empty() ||
        std::ranges::count(findings, finding.site(), &v1::Finding::site) > 1 ||
        std::ranges::count(saved, finding.fingerprint(), &v1::Finding::fingerprint) > 0)
      continue;
    finding.add_former_fingerprints(finding.fingerprint());
    finding.set_fingerprint(NameOfSite(finding.site()));
  }
}

}  // namespace pgresidue
