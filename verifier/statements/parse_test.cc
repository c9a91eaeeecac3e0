#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/testing/for_all.h"
#include "verifier/statements/catalog.h"

namespace pgresidue {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

Catalog Parsed(std::string_view text) {
  Catalog catalog;
  EXPECT_EQ(ParseTemplates("a.templates", text, catalog), absl::OkStatus());
  return catalog;
}

TEST(ParseTemplates, AKindHasItsAttributesLinesAndCases) {
  const Catalog catalog = Parsed(R"(# A comment.
kind upsert form=write weight=6 on=40 server=disposable builds-on=insert,update twin
  probe SELECT 1
  let t target

  case 3
  run INSERT INTO ${t}
    VALUES (1)
  case
  run UPDATE ${t} SET id = 1
)");
  ASSERT_EQ(catalog.kinds.size(), 1);
  const StepKind& kind = catalog.kinds[0];
  EXPECT_EQ(kind.name, "upsert");
  EXPECT_EQ(kind.form, StepKind::Form::kWrite);
  EXPECT_EQ(kind.weight, 6);
  EXPECT_EQ(kind.percent_on, 40);
  EXPECT_EQ(kind.access, Access::kDisposable);
  EXPECT_THAT(kind.builds_on, ElementsAre("insert", "update"));
  EXPECT_TRUE(kind.twin);
  EXPECT_EQ(kind.Text("probe"), "SELECT 1");
  EXPECT_THAT(kind.lines, ElementsAre(FieldsAre("let", "t target", "a.templates:4")));
  ASSERT_EQ(kind.cases.size(), 2);
  EXPECT_EQ(kind.cases[0].weight, 3);
  EXPECT_THAT(kind.cases[0].lines,
              ElementsAre(FieldsAre("run", "INSERT INTO ${t} VALUES (1)", "a.templates:7")));
  EXPECT_EQ(kind.cases[1].weight, 1);
}

TEST(ParseTemplates, DefaultsHoldUntilTheNextOnesAndAKindOverridesThem) {
  const Catalog catalog =
      Parsed("defaults twin server=private\nkind a\nkind b !twin\ndefaults on=5\nkind c");
  ASSERT_EQ(catalog.kinds.size(), 3);
  EXPECT_TRUE(catalog.kinds[0].twin);
  EXPECT_FALSE(catalog.kinds[1].twin);
  EXPECT_EQ(catalog.kinds[1].access, Access::kPrivate);
  EXPECT_EQ(catalog.kinds[2].access, Access::kShared);
  EXPECT_EQ(catalog.kinds[2].percent_on, 5);
}

TEST(ParseTemplates, ListsAndSnippetsAreKeptByName) {
  const Catalog catalog = Parsed("list types\n  int\n  double precision\nlines end\n  commit");
  EXPECT_THAT(catalog.lists, ElementsAre(Pair("types", ElementsAre("int", "double precision"))));
  EXPECT_THAT(catalog.snippets,
              ElementsAre(Pair("end", ElementsAre(FieldsAre("commit", "", "a.templates:5")))));
  EXPECT_THAT(catalog.kinds, IsEmpty());
}

TEST(ParseTemplates, AMistakeIsNamedWithItsLine) {
  const std::map<std::string, std::string> mistakes = {
      {"# Nothing.\n\n  run SELECT", "3: this is indented below nothing"},
      {"kind a\n    SELECT", "2: this is indented below nothing"},
      {"kind a\nkind b twine", "2: no such attribute: twine"},
      {"kind a weight=many", "1: no such attribute: weight=many"},
      {"kind a server=public", "1: no such attribute: server=public"},
      {"kind a refusal=0A", "1: no such attribute: refusal=0A"},
      {"\ndefaults form=round", "2: no such attribute: form=round"},
      {"kind a\n  case\n  case often", "3: a case's weight must be a number"},
      {"kind a\n  begin\nkind a", "3: this name is defined already"},
      {"list a\n  1\nlist a\n  2", "3: this name is defined already"},
      {"lines a\n  begin\nlines a", "3: this name is defined already"},
      {"kind a\nlist empty", "2: expected defaults, kind, lines, or a list with items"},
      {"kind a\nrun SELECT", "2: expected defaults, kind, lines, or a list with items"}};
  for (const auto& [text, message] : mistakes) {
    Catalog catalog;
    EXPECT_EQ(ParseTemplates("a.templates", text, catalog),
              absl::InvalidArgumentError("a.templates:" + message))
        << text;
  }
}

TEST(BuiltInCatalog, KindsBuildOnKindsThatExist) {
  ASSERT_FALSE(AllStepKinds().empty());
  for (const StepKind& kind : AllStepKinds()) {
    for (const std::string& other : kind.builds_on)
      EXPECT_NE(FindKind(other), nullptr) << kind.name << " builds on " << other;
  }
}

TEST(ParseTemplates, AnyLinesAreReadOrRefusedWithTheirPlace) {
  const auto line = rc::gen::element<std::string>(
      "kind a", "kind b weight=2", "kind c weight=x", "", "  case 2", "  run SELECT", "    1",
      "list l", "# c", "  item", "defaults twin", "lines s", "what");
  ForAll(rc::gen::container<std::vector<std::string>>(line), [](const auto& lines) {
    Catalog catalog;
    const absl::Status status = ParseTemplates("a.templates", absl::StrJoin(lines, "\n"), catalog);
    RC_ASSERT(status.ok() || absl::StrContains(status.message(), "a.templates:"));
    const auto is_kind = [](const std::string& each) { return each.starts_with("kind"); };
    RC_ASSERT(!status.ok() || std::ssize(catalog.kinds) == std::ranges::count_if(lines, is_kind));
  });
}

}  // namespace
}  // namespace pgresidue
