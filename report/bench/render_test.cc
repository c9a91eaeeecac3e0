#include "report/bench/render.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "base/files.h"
#include "google/protobuf/text_format.h"

namespace pgresidue::report {
namespace {

constexpr std::string_view kFolder = "report/bench/testdata";

TEST(Render, MatchesTheGoldenFiles) {
  const std::filesystem::path folder = kFolder;
  v1::BenchmarkResult result;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
      ReadFile(folder / "result.txtpb").value(), &result));
  for (const auto& [name, text] : {std::pair("result.txt", BenchmarkText(result)),
                                   {"result.md", BenchmarkMarkdown(result)},
                                   {"result.csv", BenchmarkCsv(result)},
                                   {"result.svg", BenchmarkChart(result)}}) {
    // After a deliberate change, copy the new files from the test's outputs.
    if (const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR")) {
      EXPECT_TRUE(WriteFile(std::filesystem::path(outputs) / name, text).ok());
    }
    EXPECT_EQ(text, ReadFile(folder / name).value_or("")) << name;
  }
}

TEST(Render, TakesAResultWithoutFigures) {
  v1::BenchmarkResult result;
  EXPECT_EQ(BenchmarkText(result), "");
  EXPECT_EQ(BenchmarkCsv(result).find('\n'), BenchmarkCsv(result).size() - 1);
  EXPECT_NE(BenchmarkChart(result).find("Nothing was measured"), std::string::npos);
  result.add_cells();
  EXPECT_EQ(BenchmarkChart(result).find("nan"), std::string::npos);
  EXPECT_EQ(BenchmarkChart(result).find("<path"), std::string::npos);
}

}  // namespace
}  // namespace pgresidue::report
