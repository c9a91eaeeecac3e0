#include "jobs/mutate/mutants.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

constexpr std::string_view kProgram = R"(#include <stdbool.h>
#include <stdio.h>
#define TWICE(i) for (int i = 0; \
                      i < 2; i++)
static int total[] = {1 > 0, 2};
static bool
is_small(int n)
{
	return n <= 3; /* if (n > 1) n++; */
}
static void add(int n) {
	int step = 10;
	if (is_small(n))
		total[0] += step;
	else
		total[0] *= 2;
	TWICE(i)
		printf("if (%d < 1); ",
			   n);
}
int main(void) {
	add(3);
	add(4);
	printf("%d", total[0]);
}
)";

std::set<int> Lines(int first, int last) {
  std::set<int> lines;
  while (first <= last) lines.insert(first++);
  return lines;
}

TEST(Mutants, OnlyChangedStatementsGetMistakes) {
  std::vector<std::string> found;
  for (const Mistake& mistake : MistakesIn("x.c", kProgram, Lines(1, 20)))
    found.push_back(absl::StrCat(mistake.first_line, " ", mistake.kind));
  EXPECT_THAT(found, testing::ElementsAre("9 negated condition", "9 moved bound", "13 early return",
                                          "13 negated condition", "14 dropped statement",
                                          "16 dropped statement", "18 dropped statement"));
  EXPECT_EQ(MistakesIn("x.c", kProgram, {14}).at(0).diff,
            "--- a/x.c\n+++ b/x.c\n@@ -13,3 +13,3 @@\n \tif (is_small(n))\n-\t\ttotal[0] += "
            "step;\n+\t\t;\n \telse\n");
}

// The diff that people are shown must be the mistake that was tried.
TEST(Mutants, EachSwitchDoesWhatItsDiffDoes) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const auto shell = [&](const std::string& command) {
    return RunChecked({{"/bin/sh", "-c", command}, CleanEnvironment(), folder.path()}, command)
        .value();
  };
  std::vector<Mistake> mistakes = MistakesIn("x.c", kProgram, Lines(1, 25));
  for (int i = 0; i < std::ssize(mistakes); ++i) mistakes[i].number = i + 1;
  ASSERT_TRUE(WriteFile(folder.path() / "x.c", kProgram).ok());
  ASSERT_TRUE(WriteFile(folder.path() / "all.c", WithSwitches(kProgram, mistakes)).ok());
  const std::string compile = "x86_64-conda-linux-gnu-gcc -w ";
  const std::string right = shell(compile + "x.c && ./a.out");
  EXPECT_EQ(shell(compile + "all.c -o all && ./all"), right);
  for (const Mistake& mistake : mistakes) {
    ASSERT_TRUE(WriteFile(folder.path() / "diff", mistake.diff).ok());
    const std::string wrong =
        shell("patch -s -F0 -o one.c x.c diff && " + compile + "one.c && ./a.out");
    EXPECT_NE(wrong, right) << mistake.diff;
    EXPECT_EQ(shell(absl::StrCat(kMistakeVariable, "=", mistake.number, " ./all")), wrong)
        << mistake.diff;
  }
}

}  // namespace
}  // namespace pgresidue
