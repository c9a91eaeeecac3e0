// What the user reads. To accept a changed summary, copy the file that the failure names.

#include "report/summary.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/files.h"
#include "google/protobuf/text_format.h"
#include "report/render.h"
#include "report/rerun.h"

namespace pgresidue::report {
namespace {

using testing::HasSubstr;

std::string Data(const std::string& name) { return "report/testdata/" + name; }

v1::Run Sample(const std::string& name) {
  v1::Run run;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      ReadFile(Data(name + ".textproto")).value(), &run));
  return run;
}

void ExpectGolden(const std::string& name, const std::string& text) {
  EXPECT_EQ(text, ReadFile(Data(name)).value_or("")) << "the new text is among the test's outputs";
  const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  EXPECT_TRUE(outputs == nullptr ||
              WriteFile(std::filesystem::path(outputs) / ("summary-" + name), text).ok());
}

TEST(SummaryTest, MatchesTheGoldenFiles) {
  for (const std::string name : {"fail", "pass", "refused"}) {
    const v1::Run run = Sample(name);
    ExpectGolden(name + ".txt", Summary(run, {.rerun = RerunCommand(run, {})}));
  }
  ExpectGolden("fail_verbose.txt", Summary(Sample("fail"), {.verbose = true}));
}

TEST(JsonTest, HasThePromisedNamesEvenWhenEmpty) {
  v1::Run run;
  run.mutable_stats();
  for (const char* part :
       {R"("verdict": "VERDICT_UNSPECIFIED")", R"("seed": "0")", R"("findings": [])",
        R"("scenarios": "0")", R"("commitsChecked": "0")", R"("searchSeconds": 0)"}) {
    EXPECT_THAT(ToJson(run), HasSubstr(part));
  }
}

}  // namespace
}  // namespace pgresidue::report
