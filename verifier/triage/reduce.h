#pragma once

#include <functional>

#include "verifier/triage/judge.h"

namespace pgresidue {

// A violation under examination.
struct Case {
  Counterexample example;
  // Nothing until the baseline has had a fair chance to show it.
  std::optional<Attribution> attribution;
  bool minimal = false;
};

// Shrinks the example of a case that has been attributed once, and attributes the result. A bug
// that shows only now and then is shrunk in rounds and gets a rate. Shrinking also ends when
// `is_familiar` says so. After an error the case holds what was learnt so far.
absl::Status Reduce(Case& found, bool steady, const Plan& plan, Judge& judge,
                    const std::function<bool(const Counterexample&)>& is_familiar);

}  // namespace pgresidue
