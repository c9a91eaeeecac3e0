#include "clients/cli/progress.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "clients/cli/output.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(OutputTest, ShowsControlCharacters) {
  EXPECT_EQ(Printable("a\x1b[2J\tb\r\n\rc"), "a\\x1b[2J\tb\n\\x0dc");
}

std::string ProgressOfAnHour(int columns) {
  std::string text;
  ProgressDisplay display([&](std::string_view part) { text += part; }, [&] { return columns; });
  v1::RunEvent event;
  event.mutable_progress()->set_phase("searching");
  for (int second = 0; second < 3600; ++second) {
    event.mutable_progress()->set_fraction(second / 3600.0);
    event.mutable_progress()->set_scenarios(second);
    display.Show(event, ProgressDisplay::Clock::time_point(second * 1s));
  }
  display.Clear();
  return text;
}

TEST(ProgressTest, IsAFewPlainLinesWithoutATerminal) {
  const std::string text = ProgressOfAnHour(0);
  EXPECT_THAT(std::ranges::count(text, '\n'), testing::AllOf(testing::Gt(10), testing::Lt(30)));
  EXPECT_EQ(text.find_first_of("\r\x1b"), std::string::npos);
}

TEST(ProgressTest, EstimatesTheTimeLeft) {
  EXPECT_THAT(ProgressOfAnHour(100), HasSubstr(" 75% searching, about 15 min left"));
}

TEST(ProgressTest, IsOneLineThatFitsATerminal) {
  const std::string text = ProgressOfAnHour(38);
  EXPECT_EQ(std::ranges::count(text, '\n'), 0);
  EXPECT_THAT(text, HasSubstr("\r\x1b[K[##########          ]  50% searching\r"));
  EXPECT_THAT(text, testing::EndsWith("\r\x1b[K"));
}

}  // namespace
}  // namespace pgresidue::cli
