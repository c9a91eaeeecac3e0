#include "postgres/build/instrument.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace pgresidue {
namespace {

TEST(FunctionsOfInterest, AreThoseWithAChangedLineOrAboutTemporaryTables) {
  constexpr std::string_view kSource = R"(static void declared(int a);
static int counter;
static bool
changed(Relation rel)
{
	return other(rel);
}
static inline int *one_line(void) {
	return NULL;
}
void
temporary(Relation rel)
{
	if (RelationUsesLocalBuffers(rel)) return;
}
void
plain(void)
{
}
)";
  using testing::Pair;
  EXPECT_THAT(FunctionsOfInterest(kSource, {2, 6, 9}),
              testing::ElementsAre(Pair("changed", Interest::kChanged),
                                   Pair("one_line", Interest::kChanged),
                                   Pair("temporary", Interest::kTemporaryTables)));
}

}  // namespace
}  // namespace pgresidue
