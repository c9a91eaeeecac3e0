// From flags, configuration files, connection strings and saved findings to a request.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "base/files.h"
#include "base/testing/for_all.h"
#include "clients/cli/input/command_line.h"
#include "clients/cli/input/config_file.h"
#include "clients/cli/input/dsn.h"
#include "clients/cli/input/request.h"

namespace pgresidue::cli {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using testing::UnorderedElementsAre;
using Words = std::vector<std::string>;

class InputTest : public testing::Test {
 protected:
  InputTest() {
    fs::current_path(root_);
    SetVariable("HOME", root_);
  }

  ~InputTest() override {
    fs::current_path(start_);
    for (const auto& [name, value] : variables_) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
  }

  void SetVariable(const std::string& name, const std::string& value) {
    const char* before = std::getenv(name.c_str());
    variables_.emplace(name, before ? std::optional<std::string>(before) : std::nullopt);
    setenv(name.c_str(), value.c_str(), 1);
  }

  std::string Put(const std::string& name, std::string_view content) const {
    const fs::path file = root_ / name;
    fs::create_directories(file.parent_path());
    EXPECT_EQ(WriteFile(file, content), absl::OkStatus());
    fs::permissions(file, fs::perms(0600));
    return file;
  }

  static absl::StatusOr<v1::Run> Request(const Words& words, Host host = Host::kThisOne) {
    ASSIGN_OR_RETURN(std::optional<Arguments> arguments, ParseCommandLine(words, ""));
    if (const Value* file = arguments->Find("config")) {
      RETURN_IF_ERROR(AddConfigFile(file->text, *arguments));
    }
    return MakeRun(*arguments, host);
  }

  static absl::StatusOr<v1::RunSpec> Spec(const Words& words, Host host = Host::kThisOne) {
    ASSIGN_OR_RETURN(const v1::Run run, Request(words, host));
    return run.spec();
  }

  static std::string Problem(const Words& words) {
    const absl::Status status = Spec(words).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    return std::string(status.message());
  }

  const fs::path start_ = fs::current_path();
  const TemporaryFolder folder_ = TemporaryFolder::Create().value();
  const fs::path root_ = fs::canonical(folder_.path());
  std::map<std::string, std::optional<std::string>> variables_;
};

TEST_F(InputTest, TellsAVersionFromAPathAndAUrl) {
  Put("18/configure", "");
  const auto source = [](const std::string& text) {
    return Spec({"verify", "--postgres", text}).value().subject().target().source();
  };
  EXPECT_EQ(source("18"), "18");
  EXPECT_EQ(source("./18/"), root_ / "18");
  EXPECT_EQ(source("~/18#feature/x"), root_ / "18#feature/x");
  EXPECT_EQ(source("git@example.org:pg.git#main"), "git@example.org:pg.git#main");
  EXPECT_THAT(Problem({"verify", "--postgres", "18.6"}), HasSubstr("major version"));
  EXPECT_THAT(Problem({"verify", "--postgres", "missing"}), HasSubstr("missing: not found"));
}

TEST_F(InputTest, KeepsValuesWhole) {
  const v1::RunSpec spec =
      Spec({"verify", "--configure-arg", "--with-x=a,b", "--initdb-arg=-k", "--set", "p=a=b, c",
            "--session-sql", "[x, y]", "--vary", "v=1, 2", "--seed", "18446744073709551615",
            "--duration", "1m30s", "--seeded-fault", "f"})
          .value();
  EXPECT_THAT(spec.subject().configure_args(), ElementsAre("--with-x=a,b"));
  EXPECT_THAT(spec.subject().initdb_args(), ElementsAre("-k"));
  EXPECT_THAT(spec.subject().session_sql(), ElementsAre("[x, y]"));
  EXPECT_EQ(spec.subject().target_settings(0).value(), "a=b, c");
  EXPECT_EQ(spec.subject().target_settings(1).value(), "f");
  EXPECT_THAT(spec.verification().vary(0).values(), ElementsAre("1", "2"));
  EXPECT_EQ(spec.verification().seed(), UINT64_MAX);
  EXPECT_EQ(spec.verification().duration_seconds(), 90);
}

TEST_F(InputTest, CommonOptionsMayPrecedeTheCommand) {
  const Arguments arguments =
      *ParseCommandLine({"--state-dir", "runs", "runs", "--json=-", "show", "7"}, "").value();
  EXPECT_EQ(arguments.command->name, "runs show");
  EXPECT_EQ(arguments.Text("state-dir"), "runs");
  EXPECT_EQ(arguments.Text("json"), "-");
  EXPECT_THAT(arguments.operands, ElementsAre("7"));
}

TEST_F(InputTest, NamesTheFlagThatIsWrong) {
  for (const Words& words : std::vector<Words>{{"--duration", "soon"},
                                               {"--duration", "0"},
                                               {"--duration", "nan"},
                                               {"--scenarios", "0"},
                                               {"--seed", "-1"},
                                               {"--seed", "1", "--seed", "2"},
                                               {"--set", "x"},
                                               {"--table-kinds", "both"},
                                               {"--install", "", "--seed", "1"},
                                               {"--install", ".", "--postgres", "18"},
                                               {"--scenarios", "1", "--duration", "1s"},
                                               {"--table-am", "--strict"},
                                               {"--junk"}}) {
    Words call = {"verify"};
    call.insert(call.end(), words.begin(), words.end());
    EXPECT_THAT(Problem(call), HasSubstr(words[0]));
  }
}

TEST_F(InputTest, AConfigFileIsRelativeToItselfAndFlagsWin) {
  Put("repo/a b.patch", "");
  Put("repo/ci/check.conf",
      "\xEF\xBB\xBF# ours\r\npatch = [\r\n  \"../a b.patch\",  # first\r\n]\r\nduration = 5m\r\n"
      "fail_fast =\u00A0yes\r\nstrict = true\r\nset = a=1\r\nset = b=2 # two\r\nlisten = unix:x\r\n"
      "session-sql = SET x = 'a # b'\r\nextension = https://example.org/e.git#v1");
  const v1::RunSpec spec = Spec({"verify", "--config", "repo/ci/check.conf", "--scenarios", "3",
                                 "--set", "a=9", "--strict=false"})
                               .value();
  EXPECT_EQ(spec.subject().patches(0).path(), root_ / "repo/a b.patch");
  EXPECT_EQ(spec.verification().scenarios(), 3);
  EXPECT_TRUE(spec.verification().fail_fast());
  EXPECT_FALSE(spec.verification().strict());
  ASSERT_EQ(spec.subject().target_settings_size(), 2);
  EXPECT_EQ(spec.subject().target_settings(0).value(), "2");
  EXPECT_EQ(spec.subject().target_settings(1).value(), "9");
  EXPECT_THAT(spec.subject().session_sql(), ElementsAre("SET x = 'a # b'"));
  EXPECT_THAT(spec.subject().extensions(), ElementsAre("https://example.org/e.git#v1"));
}

TEST_F(InputTest, AConfigFilesValueMayTakeSeveralLines) {
  Put("c.conf",
      "session-sql = [\"\"\"\r\nSET a = \"b\";\r\nSET c = 1\"\"\", '''SET d = 'e\\n';''']");
  EXPECT_THAT(Spec({"verify", "--config", "c.conf"})->subject().session_sql(),
              ElementsAre("SET a = \"b\";\nSET c = 1", "SET d = 'e\\n';"));
}

TEST_F(InputTest, AConfigFileGivesBackAnyTextHoweverItIsQuoted) {
  const auto pieces = rc::gen::element<std::string>("a", " ", "#", "=", ",", "]", "\\", "\"", "é");
  ForAll(rc::gen::container<std::vector<std::string>>(pieces), [&](const Words& words) {
    const std::string text = "x" + absl::StrJoin(words, "") + "y";
    const std::string escaped = absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}});
    Put("c.conf", absl::Substitute("session-sql = '$0' # one\n--session_sql=[bare, \"$1\", # two\n"
                                   "  \"\"\"\n$1\"\"\",\n]\n",
                                   text, escaped));
    RC_ASSERT(absl::StrJoin(Spec({"verify", "--config", "c.conf"}).value().subject().session_sql(),
                            "\n") == absl::StrJoin({text, std::string("bare"), text, text}, "\n"));
  });
}

TEST_F(InputTest, AConfigFilesErrorsNameTheLine) {
  for (const char* line : {"durration = 1s", "duration = soon", "strict = maybe", "seed = 2",
                           "jobs", "patch = missing", "skip = 'a", "skip = \"\\q\"", "skip = 'a' b",
                           "[x]", "skip = [a", "jobs =", "skip = \xE9", "set = {a = 1}"}) {
    Put("c.conf", absl::StrCat("seed = 1\n\n", line));
    EXPECT_THAT(Problem({"verify", "--config", "c.conf"}), HasSubstr("c.conf:3: ")) << line;
  }
}

TEST_F(InputTest, UploadsPatchesInOrderToAnotherHost) {
  for (const char* name : {"10.patch", "2.patch", "README", "2.patch.orig"})
    Put(std::string("p/") + name, name);
  const auto contents = [] {
    Words found;
    const v1::RunSpec spec = Spec({"verify", "--patch", "p"}, Host::kAnother).value();
    EXPECT_EQ(spec.subject().passed_over_size(), 2);
    for (const v1::Patch& patch : spec.subject().patches()) found.push_back(patch.file().content());
    return found;
  };
  EXPECT_THAT(contents(), ElementsAre("2.patch", "10.patch"));
  Put("p/series", "# order\r\n10.patch -p1\r\n2.patch # last\r\n");
  EXPECT_THAT(contents(), ElementsAre("10.patch", "2.patch"));
}

TEST_F(InputTest, ReadsKnownFindingsHoweverTheyWereSaved) {
  const std::string known = "{\"formatVersion\": 1,\r\n\"findings\": [{\"fingerprint\": \"aa\"}]}";
  std::string utf16 = "\xFF\xFE";
  for (const char c : known) utf16 += {c, '\0'};
  for (
      const std::string& text :
      {known, "\xEF\xBB\xBF" + known, utf16, absl::StrReplaceAll(known, {{"tV", "t_v"}}),
       std::string(
           R"({"verdict": "VERDICT_FAIL", "x": 1, "findings": [{"fingerprint": "aa", "y": 2}]})")}) {
    EXPECT_EQ(
        Spec({"verify", "--known", Put("k.json", text)})->verification().known(0).fingerprint(),
        "aa");
  }
  for (const auto& [text, cause] :
       {std::pair("", "empty"), std::pair("{}", "not a run"), std::pair("[]", "not a JSON object"),
        std::pair("{", "JSON"), std::pair(R"({"formatVersion": 2, "more": 1})", "newer"),
        std::pair(R"({"formatVersion": 1, "finding": []})", "finding"),
        std::pair(R"({"formatVersion": 1, "findings": [{}]})", "no fingerprint")}) {
    EXPECT_THAT(Problem({"verify", "--known", Put("k.json", text)}),
                testing::AllOf(HasSubstr("k.json: "), HasSubstr(cause)));
  }
}

TEST_F(InputTest, SendsSqlFilesAndThoseOfAFolderInOrder) {
  for (const char* name : {"sql/b.sql", "sql/a.sql", "sql/._a.sql", "notes/read.txt", "one.psql"})
    Put(name, name);
  Put("sql.toml", "sql = [\"one.psql\", \"sql\"]\n");
  for (const auto& spec : {Spec({"verify", "--sql", "one.psql", "--sql", "sql"}),
                           Spec({"verify", "--config", "sql.toml"})}) {
    std::vector<std::string> contents;
    for (const v1::File& file : spec.value().verification().sql())
      contents.push_back(file.content());
    EXPECT_THAT(contents, ElementsAre("one.psql", "sql/a.sql", "sql/b.sql"));
  }
  EXPECT_THAT(Problem({"verify", "--sql", "notes"}), HasSubstr("notes holds no .sql file"));
  EXPECT_THAT(Problem({"verify", "--sql", "gone.sql"}), HasSubstr("gone.sql: No such file"));
}

TEST_F(InputTest, ReplayTellsFindingsFromAScript) {
  const std::string scenario = R"("scenario": {"steps": [{"connection": 1}]})";
  Put("run", absl::StrCat(R"({"findings": [{"fingerprint": "aa", )", scenario,
                          R"(}, {"fingerprint": "bb", )", scenario, "}]}"));
  const v1::Run run = Request({"replay", "run", "7", "v2-ab", "--fingerprint", "b"}).value();
  ASSERT_EQ(run.earlier_size(), 3);
  ASSERT_EQ(run.earlier(0).saved().findings_size(), 1);
  EXPECT_EQ(run.earlier(0).saved().findings(0).fingerprint(), "bb");
  EXPECT_EQ(run.earlier(1).name(), "runs/7");
  EXPECT_EQ(run.earlier(2).name(), "findings/v2-ab");
  EXPECT_EQ(
      Spec({"replay", Put("a.sql", "SELECT 1;")})->script_replay().workload().scripts(0).content(),
      "SELECT 1;");
  EXPECT_THAT(Problem({"replay", Put("cut.json", "")}), HasSubstr("empty"));
}

TEST_F(InputTest, ResolvesAConnectionAsLibpqDoes) {
  Put(".pg_service.conf",
      "[prod]\nhost=/nowhere\nport=6000\ndbname=d\nload_balance_hosts=random\n");
  Put(".pgpass", "other:*:*:*:wrong\n/nowhere:6000:d:me:se\\:cret\n");
  Put(".postgresql/root.crt", "authority");
  SetVariable("PGUSER", "me");
  SetVariable("PGSSLCERT", Put("c.pem", "certificate"));
  const v1::Connection connection =
      ResolveDsn("service=prod sslkey=" + Put("k.pem", "key")).value();
  EXPECT_THAT(
      connection.parameters(),
      testing::IsSupersetOf({Pair("host", "/nowhere"), Pair("port", "6000"), Pair("dbname", "d"),
                             Pair("user", "me"), Pair("load_balance_hosts", "random")}));
  EXPECT_FALSE(connection.parameters().contains("passfile"));
  EXPECT_THAT(connection.secrets(),
              UnorderedElementsAre(Pair("password", "se:cret"), Pair("sslrootcert", "authority"),
                                   Pair("sslcert", "certificate"), Pair("sslkey", "key")));
  EXPECT_THAT(ResolveDsn("postgresql://u:p%40ss@%2Fnowhere/d?sslmode=disable").value().secrets(),
              UnorderedElementsAre(Pair("password", "p@ss")));
  fs::permissions("k.pem", fs::perms(0644));
  EXPECT_THAT(ResolveDsn("service=prod sslkey=k.pem").status().message(), HasSubstr("0600"));
}

TEST_F(InputTest, NoErrorRepeatsAPassword) {
  for (const char* dsn :
       {"password=a hunter2", "password='hunter2", "postgres://u:hunter2@[::1/d",
        "postgres://u:a@hunter2@localhost/d", "postgres://u:hunter2/a@localhost/d",
        "postgres://u:12/hunter2@localhost/d", "postgres://u:hunter2%zz@localhost/d",
        "mysql://u:hunter2@localhost/d", "password=a hunter2=b", "password=hunter2 sslmode=x"}) {
    EXPECT_THAT(Problem({"verify", "--dsn", dsn}), Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(Problem({"verify", "--dsn", "user=u", "password=hunter2"}),
              Not(HasSubstr("hunter2")));
  EXPECT_THAT(Problem({"verify", "--dns=password=hunter2"}), Not(HasSubstr("hunter2")));
}

}  // namespace
}  // namespace pgresidue::cli
