#include "postgres/cluster/regress.h"

#include <sys/stat.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/client/psql.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;
using Schedule = std::vector<std::vector<std::string>>;  // Groups of tests that run at once.

std::vector<std::string> Words(std::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t\r,"), absl::SkipEmpty());
}

// Adds the tests that the schedule's comments say the chosen ones need, as in "join depends on
// create_misc". It also says that most need only test_setup and create_index.
void AddPrerequisites(const std::vector<std::string>& lines, std::set<std::string>& chosen) {
  chosen.insert({"test_setup", "create_index"});
  for (const std::string& line : std::views::reverse(lines)) {
    const std::vector<std::string> words = Words(line);
    if (words.size() > 4 && words[0] == "#" && words[2] == "depends" && chosen.contains(words[1])) {
      chosen.insert(words.begin() + 4, words.end());
    }
  }
}

absl::StatusOr<Schedule> ChooseTests(const fs::path& suite, const std::vector<std::string>& tests,
                                     bool add_on_commit_tests) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(suite / "parallel_schedule"));
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  Schedule schedule;
  std::set<std::string> chosen(tests.begin(), tests.end());
  std::set<std::string> unscheduled = chosen;
  for (const std::string& line : lines) {
    if (!line.starts_with("test:")) continue;
    for (const std::string& test : schedule.emplace_back(Words(line.substr(5)))) {
      unscheduled.erase(test);
      if (add_on_commit_tests &&
          absl::StrContainsIgnoreCase(ReadFile(suite / "sql" / (test + ".sql")).value_or(""),
                                      "on commit")) {
        chosen.insert(test);
      }
    }
  }
  if (tests.empty() && !add_on_commit_tests) return schedule;
  for (const std::string& test : unscheduled) {
    if (absl::StrContains(test, '/') || !Exists(suite / "sql" / (test + ".sql"))) {
      return absl::InvalidArgumentError("the regression suite has no test named " + test);
    }
    schedule.push_back({test});
  }
  AddPrerequisites(lines, chosen);
  for (std::vector<std::string>& group : schedule) {
    std::erase_if(group, [&](const std::string& test) { return !chosen.contains(test); });
  }
  std::erase(schedule, std::vector<std::string>());
  return schedule;
}

// Reads "ok 3 + name" and "not ok 3 - name", or before PostgreSQL 16 "[test] name ... ok".
void ReadResults(std::string_view output, SuiteResult& result) {
  for (const std::string_view line : absl::StrSplit(output, '\n')) {
    const std::vector<std::string> words = Words(line);
    const auto dots = std::ranges::find(words, "...");
    if (line.starts_with("ok ") && words.size() > 3) {
      result.tests.push_back(words[3]);
    } else if (line.starts_with("not ok ") && words.size() > 4) {
      result.failed.push_back(result.tests.emplace_back(words[4]));
    } else if (dots != words.begin() && words.end() - dots > 1) {
      result.tests.push_back(dots[-1]);
      if (dots[1] == "FAILED") result.failed.push_back(dots[-1]);
    }
  }
}

}  // namespace

absl::StatusOr<SuiteResult> RunSuite(const fs::path& suite, ClusterPlan plan,
                                     const std::vector<std::string>& tests,
                                     bool add_on_commit_tests, std::chrono::seconds patience,
                                     const std::function<void(double)>& on_progress) {
  ASSIGN_OR_RETURN(const Schedule schedule, ChooseTests(suite, tests, add_on_commit_tests));
  RETURN_IF_ERROR(FindTool("diff").status());
  const Install& install = plan.install;
  ASSIGN_OR_RETURN(const GuardedFolder folder, CreateRuntimeFolder(FolderUse::kPrograms));
  RETURN_IF_ERROR(Copy(suite, folder.path(), {.owner = install.account}));
  std::string schedule_text;
  std::size_t expected = 0;
  for (const std::vector<std::string>& group : schedule) {
    absl::StrAppend(&schedule_text, "test: ", absl::StrJoin(group, " "), "\n");
    expected += group.size();
  }
  const fs::path schedule_file = folder.path() / "chosen_schedule";
  RETURN_IF_ERROR(WriteFile(schedule_file, schedule_text));
  chmod(schedule_file.c_str(), 0644);
  RETURN_IF_ERROR(MakeFolders(folder.path() / "testtablespace"));  // Before PostgreSQL 14.
  if (install.account)
    RETURN_IF_ERROR(GiveFolder(folder.path() / "testtablespace", *install.account));

  plan.stock_settings = true;
  plan.settings.insert(plan.settings.begin(), {"max_prepared_transactions", "2"});
  plan.setup_scripts.clear();
  plan.table_am.clear();
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, StartCluster(plan));
  ConnectionParameters address = server->parameters();
  Program driver = {
      {folder.path() / "pg_regress", "--inputdir=.", "--dlpath=.",
       "--bindir=" + install.bin.string(), "--schedule=" + schedule_file.string(),
       "--host=" + address["host"], "--port=" + address["port"], "--user=" + address["user"]},
      install.environment,
      folder.path(),
      install.account};
  std::string& libraries = driver.environment["LD_LIBRARY_PATH"];
  libraries = (install.bin / "../lib").string() + (libraries.empty() ? "" : ":" + libraries);

  std::string output;
  const auto follow = [&](std::string_view text) {
    SuiteResult so_far;
    ReadResults(output += text, so_far);
    if (!text.ends_with('\n') || so_far.tests.empty()) return;
    on_progress(static_cast<double>(so_far.tests.size()) / static_cast<double>(expected));
  };
  // A test whose session is ended fails, and pg_regress goes on to the next.
  const auto end_hung_tests = [&] {
    ExecuteSql(
        address,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'regression'")
        .IgnoreError();
  };
  on_progress(0);
  ASSIGN_OR_RETURN(const ProcessResult run, RunProcess(driver, {.timeout = std::chrono::minutes(30),
                                                                .on_output = follow,
                                                                .on_silence = end_hung_tests,
                                                                .silence = patience}));
  SuiteResult result;
  ReadResults(run.output, result);
  if (run.timed_out) {
    return absl::DeadlineExceededError("the regression suite did not finish in 30 minutes:\n" +
                                       LastLines(run.output, 5));
  }
  if (result.tests.size() != expected || (run.exit_code != 0 && result.failed.empty())) {
    return Failure(absl::StatusCode::kUnavailable, "pg_regress", LastLines(run.output, 10));
  }
  result.differences = ReadFile(folder.path() / "regression.diffs").value_or("");
  return result;
}

}  // namespace pgresidue
