#include "postgres/sql/script.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/testing/for_all.h"

namespace pgresidue {
namespace {

using testing::ElementsAre;

std::vector<std::string> Split(std::string_view script) {
  std::vector<std::string> items;
  for (const ScriptItem& item : SplitScript(script))
    items.push_back(item.sql + item.meta_command + item.copy_data);
  return items;
}

TEST(SplitScript, CutsOnlyAtSemicolonsThatEndAStatement) {
  EXPECT_THAT(Split("-- a; b\nSELECT ';', \"x;\" /* ; */; DO $$ a; b $$;\n"
                    "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2);\nSELECT 3 -- last"),
              ElementsAre("SELECT ';', \"x;\"", "DO $$ a; b $$",
                          "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)", "SELECT 3"));
  const std::string routine =
      "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END";
  EXPECT_THAT(Split(routine + "; BEGIN; END;"), ElementsAre(routine, "BEGIN", "END"));
}

TEST(SplitScript, KeepsMetaCommandsAndDataFromTheScanner) {
  EXPECT_THAT(
      Split("\\echo don't\nSELECT 1 \\gset\nCOPY t FROM stdin;\nit's;\n\\.\nSELECT E'\\'';"),
      ElementsAre("\\echo don't", "SELECT 1\\gset", "COPY t FROM stdinit's;\n", "SELECT E'\\''"));
}

TEST(SplitScript, GoesOnPastWhatTheScannerRefuses) {
  const std::vector<ScriptItem> items = SplitScript("\nSELECT 1a;\n\nSELECT 2;");
  ASSERT_EQ(items.size(), 2);
  EXPECT_TRUE(items[0].tokens.empty());
  EXPECT_EQ(items[0].line, 2);
  EXPECT_EQ(items[1].sql, "SELECT 2");
  EXPECT_EQ(items[1].line, 4);
}

TEST(Tokenize, TellsKeywordsFromNames) {
  const SqlTokens tokens = Tokenize(R"(Create TABLE "table" (A int) AS x)").value_or(SqlTokens());
  ASSERT_TRUE(HasWords(tokens, 0, {"create", "table"}));
  EXPECT_FALSE(tokens[2].Is("table"));
  EXPECT_EQ(tokens[2].text, "table");
  EXPECT_EQ(FindWords(tokens, {"int"}), tokens.size());
  EXPECT_EQ(FindWords(tokens, {"as"}), 7);
}

TEST(SplitScript, GivesBackAnyStatementsWhateverStandsBetweenThem) {
  const auto value = rc::gen::element<std::string>("1", "';'", "E'\\';'", "$a$ $$; $a$", "\"x;\"",
                                                   "(SELECT 2 /* ; */ + 3)", "'\\gset'");
  const auto statement =
      rc::gen::map(value, [](const std::string& each) { return "SELECT " + each; });
  const auto gap = rc::gen::element<std::string>(";", ";\n\n", " ; -- a; 'b\n", ";\r\n/* ' */");
  ForAll(rc::gen::container<std::vector<std::string>>(statement),
         [&](const std::vector<std::string>& statements) {
           std::string script;
           for (const std::string& each : statements) script += each + *gap;
           RC_ASSERT(Split(script) == statements);
         });
}

}  // namespace
}  // namespace pgresidue
