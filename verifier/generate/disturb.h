#pragma once

// Applies the kinds of disturbances.templates to the steps of any other kind.

#include "verifier/generate/builder.h"

namespace pgresidue {

// A step that a disturbance may make fail, for the `step`, `unwind` and `recover` lines.
class DisturbedStep {
 public:
  // Appends a BEGIN or a savepoint if the step is not to be disturbed together with its commit.
  DisturbedStep(Builder& builder, const StepKind& kind, v1::Step step, bool commits);

  // Whether the step has run in a way that may have lasted.
  bool may_have_lasted() const { return appended_ && commits_; }

  bool Append(const std::vector<std::string>& errors);
  // Rolls back, unless the transaction has ended.
  void Unwind();
  // Also repairs what a failed commit may have broken, after some more work on it.
  void Recover();

 private:
  Builder& builder_;
  const StepKind& kind_;
  v1::Step step_;
  const bool commits_;
  bool in_savepoint_ = false;
  bool appended_ = false;
  bool unwound_ = false;
};

// Now and then appends a disturbance that is on, for a step that is about to be appended. True if
// that has taken the step's place; otherwise the step is still to be appended.
bool Disturb(Builder& builder, const v1::Step& step);

// Appends a disturbance that makes nothing fail, if it applies to that table here.
void DisturbNow(Builder& builder, const StepKind& kind, const std::string& name);

}  // namespace pgresidue
