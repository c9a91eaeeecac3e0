#include "postgres/testing/test_support.h"

namespace pgresidue {
namespace {

using DefaultBuildTest = FolderTest;

TEST_F(DefaultBuildTest, HasTheGateOnOneSideAndPgttOnBoth) {
  const Sides sides = Must(Provision({}, true, TestCache(), reporter_));
  EXPECT_THAT(sides.target->description().title(), HasSubstr("with the bloom gate"));
  EXPECT_THAT(sides.baseline->description().patches(), IsEmpty());
  std::vector<int> settings;
  for (const Side* side : {sides.target.get(), sides.baseline.get()}) {
    ASSERT_TRUE(side->pinned_extension() != nullptr) << testing::PrintToString(reporter_.notices);
    const std::unique_ptr<Server> server = Must(side->Start());
    EXPECT_EQ(Query(*server, "SHOW debug_assertions"), "on");
    EXPECT_EQ(Query(*server, "CREATE EXTENSION btree_gist"), "CREATE EXTENSION");
    EXPECT_EQ(Query(*server, "SELECT current_setting('pgtt.enabled', true) IS NULL"), "t");
    EXPECT_EQ(
        Query(*server, "CREATE GLOBAL TEMP TABLE g (id int);\n\\connect\nSELECT count(*) FROM g",
              "-c session_preload_libraries=pgtt"),
        "0");
    settings.push_back(std::stoi(Query(*server, "SELECT count(*) FROM pg_settings")));
  }
  EXPECT_GT(settings[0], settings[1]);
}

TEST_F(DefaultBuildTest, AUsersPatchReplacesTheGateAndFailsTheSuite) {
  v1::Subject subject;
  v1::File& patch = *subject.add_patches()->mutable_file();
  patch.set_name("wording.patch");
  patch.set_content(
      "--- a/src/backend/utils/adt/bool.c\n+++ b/src/backend/utils/adt/bool.c\n@@ -151 +151 @@\n"
      "-\t\t\t\t\t\"boolean\", in_str)));\n+\t\t\t\t\t\"truth\", in_str)));\n");
  const Sides sides = Must(Provision(subject, true, TestCache(), reporter_));
  ASSERT_EQ(sides.target->description().patches_size(), 1);
  EXPECT_TRUE(sides.target->pinned_extension() != nullptr);

  const RegressOutcome outcome =
      Must(sides.target->Regress({.tests = {"boolean", "char"}}, reporter_));
  EXPECT_THAT(outcome.tests, ElementsAre("test_setup", "boolean", "char", "create_index"));
  EXPECT_THAT(outcome.failed, ElementsAre("boolean"));
  EXPECT_THAT(reporter_.artifacts["regression.diffs"], HasSubstr("for type truth"));
  EXPECT_TRUE(
      IsRefused(sides.baseline->Regress({.tests = {"absent"}}, reporter_), "no test named"));
}

TEST_F(DefaultBuildTest, ARegressionTestThatHangsFails) {
  v1::Subject subject;
  subject.set_seeded_faults(true);
  v1::Setting& fault = *subject.add_target_settings();
  fault.set_name("seeded_fault");
  fault.set_value("foreign_key_cycle_hangs");
  const Sides sides = Must(Provision(subject, true, TestCache(), reporter_));
  const RegressOutcome outcome = Must(sides.target->Regress(
      {.tests = {"on_commit_filter"}, .patience = std::chrono::seconds(5)}, reporter_));
  EXPECT_THAT(outcome.failed, testing::Contains("on_commit_filter"));
  EXPECT_THAT(reporter_.artifacts["regression.diffs"], HasSubstr("terminating connection"));
}

}  // namespace
}  // namespace pgresidue
