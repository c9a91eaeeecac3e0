#include "postgres/build/build.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/stop.h"
#include "postgres/build/recipes.h"
#include "postgres/testing/test_support.h"

namespace pgresidue {
namespace {

// Builds a stand-in for PostgreSQL's tree, whose program prints ANSWER + OFFSET + part(). Each step
// of a build adds its name to the file "steps", and installing waits while the file "hold" exists.
class BuildTest : public FolderTest {
 protected:
  BuildTest() {
    Write("steps", "");
    Write("pg/configure",
          absl::StrCat("for a; do case $a in CC=*) echo \"$a\" >src/Makefile.global;; --bad) "
                       "echo 'configure: error: bad option'; exit 1;; esac; done\n"
                       "echo TEST=",
                       folder_.path().string(),
                       " >>src/Makefile.global\n"
                       "touch config.status; echo configure >>",
                       At("steps").string(), "\n"));
    Write("pg/Makefile", "install:\n\t$(MAKE) -C src/backend install\n");
    Write("pg/src/backend/Makefile",
          "include ../Makefile.global\nFLAGS = -DOFFSET=0\nOBJS = \\\n\tpart.o \\\n\tmain.o\n"
          "install: program.so\n\twhile [ -e $(TEST)/hold ]; do touch $(TEST)/held; sleep 0.01; "
          "done\n"
          "\tinstall -D $< $(DESTDIR)/install/program\n"
          "program.so: $(OBJS)\n\t$(CC) $^ -o $@\n"
          "%.o: %.c\n\t$(CC) $(FLAGS) -MMD -MP -c $<\n\techo $< >>$(TEST)/steps\n-include *.d\n");
    Write("pg/src/backend/answer.h", "#define ANSWER 40\n");
    Write("pg/src/backend/part.c", "int part(void) { return 1; }\n");
    Write("pg/src/backend/main.c",
          "#include <stdio.h>\n#include \"answer.h\"\nint part(void);\n"
          "int main(void) { printf(\"%d\", ANSWER + OFFSET + part()); }\n");
  }

  // Builds the source with the patch that a script, run in a copy's src/backend, amounts to.
  absl::StatusOr<CacheEntry> BuildWith(const std::string& edit = "") {
    Recipe recipe = {.source = Must(GetSource(At("pg"), cache_, reporter_)),
                     .configure_args = configure_args_,
                     .changed_files = changed_files_,
                     .title = "a stand-in"};
    if (!edit.empty()) {
      Shell("rm -rf new; cp -r pg new; (cd new/src/backend;" + edit +
            "); diff -urN pg new | sed 's/\\t20..-.*//' >patch");
      PatchSet set;
      RETURN_IF_ERROR(AddPatchesAt(At("patch"), set));
      recipe.patches = set.patches;
    }
    ASSIGN_OR_RETURN(Build build, Build::Prepare(std::move(recipe), cache_, reporter_));
    return build.Finish(reporter_);
  }

  // What the program prints, and the steps taken since the last call.
  std::string Outcome(const std::string& edit = "") {
    const CacheEntry entry = Must(BuildWith(edit));
    return Shell(absl::StrCat("echo $(", entry.path().string(),
                              "/install/program) $(sort steps); : >steps"));
  }

  // Builds in a child that exits with the status code, and returns once that is being held.
  pid_t StartHeldBuild(const std::string& edit = "") {
    Write("hold", "");
    const pid_t child = fork();
    if (child == 0) {
      StopOnSignals();
      _exit(static_cast<int>(BuildWith(edit).status().code()));
    }
    EXPECT_TRUE(Eventually([&] { return std::filesystem::remove(At("held")); }));
    return child;
  }

  static int Wait(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::vector<std::string> configure_args_;
  std::vector<std::string> changed_files_;
};

TEST_F(BuildTest, CompilesOnlyWhatAChangeAffects) {
  EXPECT_EQ(Outcome(), "41 configure main.c part.c");
  EXPECT_EQ(Outcome(), "41");
  EXPECT_EQ(Outcome("sed -i s/1/2/ part.c"), "42 part.c");
  EXPECT_EQ(Outcome("sed -i s/1/2/ part.c; sed -i s/40/50/ answer.h"), "52 main.c");
  // From the first tree again, which is nearer than the last, so main.c stays as it was built.
  EXPECT_EQ(Outcome("sed -i s/1/3/ part.c"), "43 part.c");
  EXPECT_EQ(Outcome("sed s/1/4/ part.c >other.c; rm part.c; sed -i s/part.o/other.o/ Makefile"),
            "44 other.c");
  EXPECT_EQ(Outcome("sed -i s/OFFSET=0/OFFSET=100/ Makefile"), "141 main.c part.c");
  EXPECT_EQ(Outcome("echo true >>../../configure"), "41 configure main.c part.c");
  EXPECT_EQ(Outcome("sed -i s/1/2/ part.c"), "42");
  EXPECT_FALSE(Exists(At("pg/config.status")));

  Shell("sed -i s/1/7/ pg/src/backend/part.c");
  EXPECT_EQ(Outcome(), "47 part.c");
  configure_args_ = {"--with-more"};
  EXPECT_EQ(Outcome(), "47 configure main.c part.c");
}

TEST_F(BuildTest, OptimizesWhatAPatchChangesUnlessTheUserGivesFlags) {
  Shell("sed -i 's|^FLAGS.*|& -O1 $(PROFILE)\\nsubdir = src/backend|' pg/src/backend/Makefile");
  Write("pg/src/backend/part.c",
        "int part(void) {\n#ifdef __OPTIMIZE__\nreturn 1;\n#endif\nreturn 0; }\n");
  EXPECT_EQ(Outcome(), "40 configure main.c part.c");
  EXPECT_EQ(Outcome("echo >>part.c; echo >'$(error).c'"), "41 part.c");
  changed_files_ = {"src/backend/part.c"};
  EXPECT_EQ(Outcome(), "41 part.c");
  changed_files_.clear();
  configure_args_ = {"CFLAGS=-O1"};
  EXPECT_EQ(Outcome(), "41 configure main.c part.c");
}

TEST_F(BuildTest, ABranchsFilesAreThoseThatChangedSinceItLeftItsBase) {
  Shell(
      "cd pg; git init -qb main; git add .; git commit -qm 1; git branch topic;"
      "echo >>src/backend/main.c; git commit -qam later; git switch -q topic;"
      "echo >>src/backend/part.c");
  v1::Subject subject;
  subject.mutable_target()->set_source(At("pg"));
  subject.set_base_ref("main");
  EXPECT_THAT(Must(ChooseRecipes(subject, true, cache_, reporter_)).target->changed_files,
              ElementsAre("src/backend/part.c"));
}

TEST_F(BuildTest, KnowsOfFuzzAlsoWhenTheCacheHasTheBuild) {
  PatchSet set;
  ASSERT_EQ(AddPatches("fuzzy",
                       "--- a/src/backend/main.c\n+++ b/src/backend/main.c\n@@ -1,2 +1,3 @@\n"
                       " #include <other.h>\n+\n #include \"answer.h\"\n",
                       set),
            absl::OkStatus());
  ASSERT_EQ(AddPatches("exact", "--- /dev/null\n+++ b/src/new\n@@ -0,0 +1 @@\n+x\n", set),
            absl::OkStatus());
  for (int run = 0; run < 2; ++run) {
    Build build = Must(Build::Prepare(
        {.source = Must(GetSource(At("pg"), cache_, reporter_)), .patches = set.patches}, cache_,
        reporter_));
    Must(build.Finish(reporter_));
    EXPECT_TRUE(build.TakesFuzz(set.patches[0]));
    EXPECT_FALSE(build.TakesFuzz(set.patches[1]));
  }
}

TEST_F(BuildTest, ShowsErrorsAndRecovers) {
  EXPECT_EQ(Outcome(), "41 configure main.c part.c");
  EXPECT_TRUE(IsRefused(BuildWith("sed -i /part.o/d Makefile"), "undefined reference to `part'"));
  EXPECT_TRUE(
      IsRefused(BuildWith("sed -i s/1/typo/ part.c"), "part.c:1:25: error: 'typo' undeclared"));
  EXPECT_THAT(reporter_.artifacts["build.log"], HasSubstr("typo"));
  EXPECT_EQ(Outcome("sed -i s/1/2/ part.c"), "42 part.c");
  configure_args_ = {"--bad"};
  EXPECT_TRUE(IsRefused(BuildWith(), "bad option"));
  RemoveAll(At("pg/configure"));
  EXPECT_TRUE(IsRefused(BuildWith(), "is not PostgreSQL's source"));
}

TEST_F(BuildTest, TwoCallersShareOneBuild) {
  const pid_t first = StartHeldBuild();
  const pid_t releaser = fork();
  if (releaser == 0) {
    Eventually([&] { return ListFolder(cache_ / "scratch").size() == 2; });
    RemoveAll(At("hold"));
    _exit(0);
  }
  EXPECT_EQ(Outcome(), "41 configure main.c part.c");
  EXPECT_EQ(Wait(first), 0);
  Wait(releaser);
}

TEST_F(BuildTest, DistrustsATreeAfterAnInterruptOrAKill) {
  EXPECT_EQ(Outcome(), "41 configure main.c part.c");
  for (const int signal : {SIGINT, SIGKILL}) {
    const std::string edit = absl::StrCat("sed -i s/1/", signal, "/ part.c");
    const pid_t child = StartHeldBuild(edit);
    kill(child, signal);
    EXPECT_EQ(Wait(child), signal == SIGINT ? static_cast<int>(absl::StatusCode::kCancelled) : -1);
    EXPECT_TRUE(Eventually([&] { return ListFolder(cache_ / "scratch").empty(); }));
    Shell(
        "rm -f hold held; for f in cache/trees/*/tree/src/backend/program.so; do echo half >$f; "
        "done");
    EXPECT_EQ(Outcome(edit), absl::StrCat(40 + signal, " part.c part.c"));
  }
}

TEST_F(BuildTest, PrunesOnlyWhatIsIdleAndOurs) {
  using testing::Field;
  Write("cache/builds/someone else's/file", "");
  std::optional<CacheEntry> entry = Must(BuildWith());
  EXPECT_THAT(ListCache(cache_),
              Contains(testing::AllOf(Field(&CacheItem::title, "a stand-in (assertions)"),
                                      Field(&CacheItem::in_use, true),
                                      Field(&CacheItem::bytes, testing::Gt(1000)))));
  EXPECT_THAT(Must(PruneCache(cache_, std::chrono::hours(1))), IsEmpty());
  EXPECT_THAT(Must(PruneCache(cache_, {})), ElementsAre(Field(&CacheItem::kind, "trees")));
  EXPECT_TRUE(entry->exists());
  entry.reset();
  EXPECT_EQ(Must(PruneCache(cache_, {}, true)).size(), 1);
  EXPECT_EQ(Must(PruneCache(cache_, {})).size(), 1);
  EXPECT_THAT(ListCache(cache_), IsEmpty());
  EXPECT_TRUE(Exists(At("cache/builds/someone else's/file")));
}

}  // namespace
}  // namespace pgresidue
