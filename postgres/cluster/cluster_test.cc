#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/stop.h"
#include "base/text.h"
#include "postgres/client/crash_log.h"
#include "postgres/scripts/dump.h"
#include "postgres/source/archive.h"
#include "postgres/testing/test_support.h"

namespace pgresidue {
namespace {

bool IsRunning(const std::string& process) {
  const absl::StatusOr<std::string> stat = ReadFile("/proc/" + process + "/stat");
  return stat.ok() && stat->find(") Z ") == std::string::npos;
}

ProcessResult RunShell(const std::string& script, const ProcessOptions& options = {}) {
  return Must(RunProcess({{"/bin/sh", "-c", script}, CleanEnvironment()}, options));
}

TEST(ProcessTest, PassesInputAndKeepsStreamsApart) {
  const std::string input(300'000, 'x');
  const ProcessResult result =
      RunShell("cat; echo oops >&2; exit 7", {.input = input, .separate_errors = true});
  EXPECT_TRUE(result.output == input);
  EXPECT_EQ(result.errors, "oops\n");
  EXPECT_EQ(result.exit_code, 7);
  EXPECT_EQ(RunShell("kill -SEGV $$").exit_code, 128 + SIGSEGV);
  EXPECT_TRUE(
      Fails(RunProcess({{"/no/such"}}), absl::StatusCode::kUnavailable, "/no/such: No such"));
}

TEST(ProcessTest, BoundsTimeAndOutputAndEndsDescendantsThatLeftTheGroup) {
  EXPECT_TRUE(RunShell("sleep 100", {.timeout = std::chrono::milliseconds(50)}).timed_out);
  EXPECT_TRUE(RunShell("yes", {.max_output = 1000}).output_overflowed);
  EXPECT_FALSE(IsRunning(LastLines(RunShell("setsid sleep 1000 & echo $!").output, 1)));
}

TEST(ProcessDeathTest, HonoursAStopRequest) {
  const auto run = [] {
    const auto result = RunProcess({{"/bin/sh", "-c", "echo; sleep 1000"}, CleanEnvironment()},
                                   {.on_output = [](std::string_view) { RequestStop(); }});
    _exit(absl::IsCancelled(result.status()) ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

class ClusterTest : public FolderTest {
 protected:
  absl::StatusOr<std::unique_ptr<Server>> Start() {
    ASSIGN_OR_RETURN(const Sides sides, Provision(subject_, true, TestCache(), reporter_));
    return sides.target->Start();
  }

  void AddSetUp(const std::string& script) {
    v1::File& file = *subject_.add_setup_sql();
    file.set_name("setup.sql");
    file.set_content(script);
  }

  v1::Subject subject_ = ToolchainSubject();
};

constexpr const char* kCheckpointer =
    "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'";

TEST_F(ClusterTest, IsPrivateIgnoresTheCallersVariablesAndGoesWithItsObject) {
  const ScopedVariable options("PGOPTIONS", "-c no_such_setting=1");
  std::unique_ptr<Server> server = Must(Start());
  const std::string folder = server->parameters().at("host");
  struct stat status = {};
  ASSERT_EQ(stat(folder.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0700);
  EXPECT_NE(status.st_uid, 0);
  EXPECT_EQ(Query(*server, "SELECT current_setting('listen_addresses') = ''"), "t");
  EXPECT_EQ(Query(*server, "SELECT timestamptz '2020-07-01 12:00Z' AT TIME ZONE 'Europe/Paris'"),
            "2020-07-01 14:00:00");
  const std::string process = Query(*server, kCheckpointer);
  ASSERT_TRUE(IsRunning(process));
  server.reset();
  EXPECT_FALSE(IsRunning(process));
  EXPECT_FALSE(Exists(folder));
}

TEST_F(ClusterTest, DiesWithAKilledOwnerWhoseForkLivesOn) {
  const pid_t owner = fork();
  if (owner == 0) {
    setpgid(0, 0);
    const std::unique_ptr<Server> server = Must(Start());
    Write("checkpointer", Query(*server, kCheckpointer));
    if (fork() == 0) {
      setpgid(0, 0);
      Write("folder", server->parameters().at("host"));
      Eventually([&] { return !Exists(folder_.path()); });
      _exit(0);
    }
    pause();
  }
  EXPECT_TRUE(Eventually([&] { return Exists(At("folder")); }));
  kill(-owner, SIGKILL);
  waitpid(owner, nullptr, 0);
  EXPECT_TRUE(
      Eventually([&] { return !IsRunning(Read("checkpointer")) && !Exists(Read("folder")); }));
}

TEST_F(ClusterTest, LogsErrorsAndCrashesAndRenewsAfterAHang) {
  const std::unique_ptr<Server> server = Must(Start());
  EXPECT_EQ(
      Must(RunPsql(*server, "CREATE TABLE old (); SELECT 1/0;", std::chrono::minutes(1))).exit_code,
      3);
  EXPECT_THAT(ComplaintsInLog(server->TakeLog()),
              testing::ElementsAre(testing::FieldsAre("22012", "division by zero")));

  const std::string hung = Query(*server, kCheckpointer);
  kill(std::stoi(hung), SIGSTOP);
  ASSERT_TRUE(server->Renew().ok());
  EXPECT_FALSE(IsRunning(hung));
  EXPECT_EQ(Query(*server, "SELECT to_regclass('old') IS NULL"), "t");

  kill(std::stoi(Query(*server, kCheckpointer)), SIGSEGV);
  std::string log;
  EXPECT_TRUE(Eventually(
      [&] { return (log += server->TakeLog()).find("signal 11") != std::string::npos; }));
}

TEST_F(ClusterTest, GivesEachSideItsSettingsAsText) {
  constexpr const char* kAwkward = "it's \\n # \"x\"\nport = 1";
  *subject_.mutable_baseline() = subject_.target();
  AddSetting(subject_.mutable_shared_settings(), "my.text", kAwkward);
  AddSetting(subject_.mutable_target_settings(), "autovacuum", "off");
  AddSetUp("SHOW my.text;");
  const Sides sides = Must(Provision(subject_, true, TestCache(), reporter_));
  const std::string sql = absl::StrCat(
      "SELECT current_setting('autovacuum'), current_setting('my.text') = ", SqlLiteral(kAwkward));
  EXPECT_EQ(Query(*Must(sides.target->Start()), sql), "off|t");
  EXPECT_EQ(Query(*Must(sides.baseline->Start()), sql), "on|t");
  EXPECT_TRUE(IsRefused(sides.target->Regress({}, reporter_), "built from source"));
}

TEST_F(ClusterTest, HasAutovacuumOnForSessionsAndNeverStartsIt) {
  const Sides sides = Must(Provision(subject_, true, TestCache(), reporter_));
  EXPECT_EQ(Query(*Must(sides.target->Start()),
                  "SELECT current_setting('autovacuum'), current_setting('track_counts'), count(*) "
                  "FROM pg_stat_activity WHERE backend_type LIKE 'autovacuum%'"),
            "on|on|0");
}

TEST_F(ClusterTest, RefusesWhatTheServerRefuses) {
  for (const auto& [name, words] :
       {std::pair("work_mem", "invalid value for parameter"),
        std::pair("no_such", "unrecognized configuration parameter"),
        std::pair("session_preload_libraries", "could not access file")}) {
    subject_ = ToolchainSubject();
    AddSetting(subject_.mutable_target_settings(), name, "wrong");
    EXPECT_TRUE(IsRefused(Start(), words));
  }
  subject_ = ToolchainSubject();
  subject_.set_table_am("missing");
  EXPECT_TRUE(IsRefused(Start(), "\"missing\" does not exist"));
  AddSetUp("SELECT 1;\nSELECT nonsense;");
  EXPECT_TRUE(IsRefused(Start(), "setup.sql:2: ERROR"));
  subject_.add_initdb_args("--no-such");
  EXPECT_TRUE(IsRefused(Start(), "--no-such"));
  subject_.mutable_target()->set_install(At(""));
  EXPECT_TRUE(IsRefused(Start(), "it has no bin/postgres"));
}

TEST_F(ClusterTest, RefusesASettingWithADotThatNothingReads) {
  const auto start_with = [&](const char* name) {
    subject_.clear_target_settings();
    AddSetting(subject_.mutable_target_settings(), name, "off");
    return Start().status();
  };
  subject_.add_session_sql("SHOW my.flag");
  for (const char* name : {"PLpgSQL.check_asserts", "my.flag"})
    EXPECT_EQ(start_with(name), absl::OkStatus());
  for (const char* name : {"lpgsql.check_asserts", "plpgsql.check_assert"})
    EXPECT_TRUE(IsRefused(start_with(name), name));
}

TEST_F(ClusterTest, LeavesItsSystemVSegmentForTheKernelToRemove) {
  const std::unique_ptr<Server> server = Must(Start());
  const auto goes_with_its_processes = [&] {
    const std::vector<std::string> lines = absl::StrSplit(
        Must(ReadFile(server->parameters().at("host") + "/data/postmaster.pid")), '\n');
    const int id = LeadingNumber(&lines.at(6).at(lines[6].rfind(' ')));
    shmid_ds segment = {};
    return shmctl(id, IPC_STAT, &segment) == 0 && (segment.shm_perm.mode & SHM_DEST) != 0;
  };
  EXPECT_TRUE(goes_with_its_processes());
  kill(std::stoi(Query(*server, kCheckpointer)), SIGKILL);
  std::string log;
  ASSERT_TRUE(Eventually([&] { return absl::StrContains(log += server->TakeLog(), "is ready"); }));
  EXPECT_TRUE(Eventually([&] {
    ExecuteSql(server->parameters(), "SELECT 1 / 0").IgnoreError();
    server->TakeLog();
    return goes_with_its_processes();
  }));
}

TEST_F(ClusterTest, LoadsEveryKindOfDumpIntoItsOwnDatabase) {
  AddSetUp(R"(
      CREATE ROLE "App ""Owner"; CREATE ROLE reader; CREATE ROLE mapped; GRANT reader TO mapped;
      SET allow_in_place_tablespaces = on;
      CREATE TABLESPACE fast LOCATION '';
      CREATE DATABASE "my app";
      ALTER DATABASE "my app" SET search_path = shop;
      \connect "my app"
      CREATE SCHEMA shop AUTHORIZATION "App ""Owner";
      CREATE TABLE orders (id serial PRIMARY KEY, note text DEFAULT ';') TABLESPACE fast;
      INSERT INTO orders (note) VALUES (E'a;\nDROP TABLE orders;');
      CREATE VIEW totals AS SELECT id, note FROM orders GROUP BY id;
      CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$SELECT '
SET default_tablespace = x;
'$$;
      GRANT SELECT ON orders TO reader, PUBLIC;
      SELECT lo_create(7);
      CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
      CREATE USER MAPPING FOR PUBLIC SERVER s; CREATE USER MAPPING FOR mapped SERVER s;)");
  const std::unique_ptr<Server> theirs = Must(Start());
  Shell(absl::StrCat(
      "export PGUSER=postgres PGDATABASE='my app' PGHOST=", theirs->parameters().at("host"), R"(
      pg_dumpall --clean >all; pg_dump --create >create; pg_dump --clean >clean
      pg_dump --format=tar >tar; pg_dump --format=directory --no-sync --file=folder)"));
  Write("packed", Must(PackFolder(At("folder"), 1 << 20)));
  EXPECT_TRUE(IsRefused(PackFolder(At("folder"), 1000), "limit of 1000 bytes"));
  for (const std::string name : {"all", "create", "clean", "tar", "packed"}) {
    EXPECT_TRUE(IsDump(Read(name))) << name;
    subject_.clear_setup_sql();
    AddSetUp(Read(name));
    const std::unique_ptr<Server> ours = Must(Start());
    const std::string sql =
        "SELECT length(note), length(shop.f()), (SELECT count(*) FROM pg_user_mappings) "
        "FROM shop.totals";
    EXPECT_EQ(Query(*ours, sql), "21|29|2") << name;
    if (name == "clean") continue;
    EXPECT_EQ(Query(*ours, "SHOW search_path"), "shop") << name;
    if (name == "tar" || name == "packed") continue;
    EXPECT_EQ(Query(*ours, "\\connect \"my app\"\n" + sql), "21|29|2") << name;
  }
}

TEST_F(ClusterTest, UsesAnAccessMethodThatTheSetUpCreates) {
  AddSetUp(
      "\xEF\xBB\xBF"
      "CREATE ACCESS METHOD mine TYPE TABLE\r\nHANDLER heap_tableam_handler;\r\n");
  subject_.set_table_am("mine");
  subject_.add_initdb_args("--no-data-checksums");
  EXPECT_EQ(Query(*Must(Start()),
                  "CREATE TEMP TABLE t (); SELECT amname, current_setting('data_checksums') "
                  "FROM pg_class JOIN pg_am a ON a.oid = relam WHERE relname = 't'"),
            "mine|off");
}

TEST_F(ClusterTest, BuildsAnExtensionWithoutWritingToTheInstall) {
  Write("my ext/Makefile",
        "MODULES = answer\nEXTENSION = answer\nDATA = answer--1.sql\n"
        "PGXS := $(shell $(PG_CONFIG) --pgxs)\ninclude $(PGXS)\n");
  Write("my ext/answer.control", "default_version = '1'\n");
  Write("my ext/answer--1.sql",
        "CREATE FUNCTION answer() RETURNS int AS '$libdir/answer' LANGUAGE C;");
  const std::string head =
      "#include <postgres.h>\n#include <fmgr.h>\nPG_MODULE_MAGIC;\n"
      "PG_FUNCTION_INFO_V1(answer);\nDatum answer(PG_FUNCTION_ARGS) ";
  Write("my ext/answer.c", head + "{ return 42; }\n");
  subject_.add_extensions(At("my ext"));
  const Sides sides = Must(Provision(subject_, true, cache_, reporter_));
  EXPECT_THAT(sides.target->description().extensions(), ElementsAre("answer 1"));
  EXPECT_EQ(Query(*Must(sides.target->Start()), "CREATE EXTENSION answer; SELECT answer()"), "42");
  EXPECT_FALSE(Exists(Toolchain() / "lib/answer.so"));
  EXPECT_FALSE(Exists(At("my ext/answer.o")));

  Write("my ext/answer.c", head + "{ return typo; }\n");
  EXPECT_TRUE(IsRefused(Provision(subject_, true, cache_, reporter_), "'typo' undeclared"));
}

TEST_F(ClusterTest, AttachesWithTheGivenSecretsAlone) {
  AddSetUp(
      "CREATE ROLE guest LOGIN PASSWORD 'right secret';\n"
      "COPY (VALUES ('local all postgres trust'), ('local all guest scram-sha-256')) TO PROGRAM "
      "'cat > pg_hba.conf';\nSELECT pg_reload_conf(), pg_sleep(0.2);");
  const std::unique_ptr<Server> running = Must(Start());
  subject_.Clear();
  v1::Connection& dsn = *subject_.mutable_target()->mutable_dsn();
  for (const auto& [keyword, value] : running->parameters())
    (*dsn.mutable_parameters())[keyword] = value;
  (*dsn.mutable_parameters())["user"] = "guest";
  (*dsn.mutable_parameters())["keepalives"] = "1";

  Write(".pgpass", "*:*:*:*:right secret\n");
  chmod(At(".pgpass").c_str(), 0600);
  const ScopedVariable home("HOME", folder_.path());
  const ScopedVariable password("PGPASSWORD", "right secret");
  (*dsn.mutable_parameters())["passfile"] = At(".pgpass");
  EXPECT_TRUE(Fails(Start(), absl::StatusCode::kUnavailable, "no password supplied"));

  (*dsn.mutable_secrets())["password"] = "wrong secret";
  const absl::Status refused = Start().status();
  EXPECT_TRUE(Fails(refused, absl::StatusCode::kUnavailable, "authentication failed"));
  EXPECT_THAT(std::string(refused.message()), Not(HasSubstr("secret")));

  (*dsn.mutable_secrets())["password"] = "right secret";
  (*dsn.mutable_secrets())["sslrootcert"] = "a certificate";
  std::unique_ptr<Server> attached = Must(Start());
  EXPECT_FALSE(attached->is_private());
  EXPECT_EQ(Query(*attached, "\\connect\nSELECT current_user, current_setting('work_mem')",
                  "-c work_mem=9MB"),
            "guest|9MB");
  const std::string certificate = attached->parameters().at("sslrootcert");
  EXPECT_EQ(Must(ReadFile(certificate)), "a certificate");
  attached.reset();
  EXPECT_FALSE(Exists(certificate));
}

TEST(ValidateSubjectTest, NamesTheFieldAtFault) {
  const std::vector<std::pair<const char*, void (*)(v1::Subject&)>> cases = {
      {"subject.target: \"pg\"", [](v1::Subject& s) { s.mutable_target()->set_source("pg"); }},
      {"10 or later", [](v1::Subject& s) { s.mutable_target()->set_source("9"); }},
      {"subject.base_ref", [](v1::Subject& s) { s.set_base_ref("master"); }},
      {"subject.no_patch",
       [](v1::Subject& s) {
         s.set_no_patch(true);
         s.add_patches()->set_path("/p");
       }},
      {"cannot be patched",
       [](v1::Subject& s) {
         s = ToolchainSubject();
         s.add_patches()->set_path("/p");
       }},
      {"listen_addresses",
       [](v1::Subject& s) { AddSetting(s.mutable_shared_settings(), "Listen_Addresses", "*"); }},
      {"not a setting's name",
       [](v1::Subject& s) { AddSetting(s.mutable_target_settings(), "a=1\nb", ""); }},
      {"--prefix", [](v1::Subject& s) { s.add_configure_args("--prefix=/usr"); }},
      {"--waldir", [](v1::Subject& s) { s.add_initdb_args("--waldir=/w"); }},
      {"limit of 256",
       [](v1::Subject& s) {
         while (s.session_sql_size() <= 256) s.add_session_sql("");
       }},
      {"among the secrets",
       [](v1::Subject& s) {
         (*s.mutable_target()->mutable_dsn()->mutable_parameters())["password"] = "x";
       }},
  };
  EXPECT_TRUE(ValidateSubject({}).ok());
  for (const auto& [words, spoil] : cases) {
    v1::Subject subject;
    spoil(subject);
    EXPECT_TRUE(IsRefused(ValidateSubject(subject), words));
  }
}

}  // namespace
}  // namespace pgresidue
