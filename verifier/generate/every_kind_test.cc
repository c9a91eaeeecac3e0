#include <gtest/gtest.h>

#include "verifier/generate/testing.h"

namespace pgresidue {
namespace {

TEST(Generate, EveryKindComesUpWithoutTheOpening) {
  // The rarest come up about once in ten thousand scenarios, so this takes minutes.
  const std::set<std::string> seen =
      KindsDrawn(FullSpaceWithCorpus(), 20'000,
                 std::ranges::count(AllStepKinds(), false, &StepKind::arranges));
  for (const StepKind& kind : AllStepKinds())
    EXPECT_NE(seen.contains(kind.name), kind.arranges) << kind.name;
}

}  // namespace
}  // namespace pgresidue
