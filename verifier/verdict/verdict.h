#pragma once

// The verdict, from the evidence that a job has recorded. All here is pure.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "pgresidue/v1/job.pb.h"

namespace pgresidue {

struct Ruling {
  v1::Verdict verdict;
  std::string reason;
};

template <class... Arguments>
Ruling Rule(v1::Verdict verdict, std::string_view format, const Arguments&... arguments) {
  return {verdict, absl::Substitute(format, arguments...)};
}

template <class... Arguments>
Ruling Inconclusive(std::string_view format, const Arguments&... arguments) {
  return Rule(v1::VERDICT_INCONCLUSIVE, format, arguments...);
}

inline std::string Counted(int64_t number, std::string_view noun) {
  return absl::StrCat(number, " ", noun, number == 1 ? "" : "s");
}

// What one kind of run makes of a result that has no failure and no shortfall: whether it exercised
// enough, and met the request's bar.
using KindRule = Ruling (*)(const v1::RunSpec& spec, const v1::JobResult& result);
Ruling RuleOnSearch(const v1::RunSpec& spec, const v1::JobResult& result);

// Rules on a job from its result, whose own verdict and reason are ignored. A failure stands
// whatever else happened. A pass needs the job to have done all that was asked, and its kind's
// rule.
Ruling Decide(const v1::RunSpec& spec, const v1::JobResult& result, KindRule rule = RuleOnSearch);

// Whether a finding or the regression suite fails the run.
bool HasFailure(const v1::JobResult& result);

// Writes the ruling into the result. For a search, also writes what a pass needs and which step
// kinds never ran.
void Conclude(const v1::RunSpec& spec, v1::JobResult& result, KindRule rule = RuleOnSearch);

// Amends a job's ruling by what only the service knows: whether an earlier start of the run made a
// finding that fails it, and whether it was cancelled.
Ruling Amend(Ruling ruling, bool failed_earlier, bool cancelled);

}  // namespace pgresidue
