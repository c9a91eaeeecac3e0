#include "postgres/patch/patch.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing/for_all.h"
#include "base/text.h"
#include "postgres/patch/diff.h"
#include "postgres/patch/mail.h"
#include "postgres/testing/test_support.h"

namespace pgresidue {
namespace {

constexpr const char* kFile = "tree/src/my file.c";

std::string Text(const std::string& middle) { return "one\ntwo\n" + middle + "\nx = 4\nfive\n"; }

std::string Diff(const std::string& from, const std::string& to) {
  return absl::StrCat(
      "--- a/src/my file.c\t\n+++ b/src/my file.c\t\n@@ -1,5 +1,5 @@\n one\n two\n-", from, "\n+",
      to, "\n x = 4\n five\n");
}

std::string Mail(const std::string& headers, const std::string& body) {
  return "From 0123 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Change\n" + headers + "\n" + body;
}

class PatchTest : public FolderTest {
 protected:
  // Applies what is at the path to a new tree.
  absl::Status ApplyFrom(std::string_view path, const std::string& text = Text("three")) {
    Write(kFile, text);
    set_ = {};
    RETURN_IF_ERROR(AddPatchesAt(At(path), set_));
    for (const PatchFile& patch : set_.patches) {
      ASSIGN_OR_RETURN(took_fuzz_, ApplyPatch(patch, At("tree"), reporter_));
    }
    return absl::OkStatus();
  }

  absl::Status Apply(const std::string& patch, const std::string& text = Text("three")) {
    Write("my.patch", patch);
    return ApplyFrom("my.patch", text);
  }

  std::vector<std::string> PassedOver() const {
    std::vector<std::string> lines;
    lines.reserve(set_.passed_over.size());
    for (const v1::PassedOver& each : set_.passed_over)
      lines.push_back(each.name() + ": " + each.reason());
    return lines;
  }

  PatchSet set_;
  bool took_fuzz_ = false;
};

TEST_F(PatchTest, AppliesEveryWayOfSavingOne) {
  const std::string diff = Diff("three", "new");
  Write("plain", diff);
  Write("old/src/my file.c", Text("three"));
  Write("new/src/my file.c", Text("new"));
  Shell("gzip <plain >gz; xz <plain >xz; diff -cr old new >context || true");
  std::string utf16 = "\xFF\xFE";
  for (const char letter : absl::StrReplaceAll(diff, {{"\n", "\r\n"}})) utf16 += {letter, '\0'};
  const std::string attachment =
      "\n--b\nContent-Type: text/plain\n\nSee the patch.\n--b\nContent-Type: text/html\n\n" + diff +
      "\n--b\nContent-Transfer-Encoding: base64\n\n";
  const std::map<std::string, std::string> forms = {
      {"plain", diff},
      {"CRLF", absl::StrReplaceAll(diff, {{"\n", "\r\n"}})},
      {"BOM", "\xEF\xBB\xBF" + diff},
      {"UTF-16", utf16},
      {"no last line end", diff.substr(0, diff.size() - 1)},
      {"gzip", Read("gz")},
      {"xz", Read("xz")},
      {"context", Read("context")},
      {"-p0", absl::StrReplaceAll(diff, {{" a/", " "}, {" b/", " "}})},
      {"absolute",
       absl::StrReplaceAll(diff, {{" a/", " /home/me/old/"}, {" b/", " /home/me/new/"}})},
      {"Index", "Index: src/my file.c\n=====\n" + diff},
      {"mail", Mail("", "From now on:\n  --- a/x\n  +++ b/x\n  @@ -1 +1 @@\n  -a\n  +b\n---\n" +
                            diff + "-- \n2.39\n")},
      {"mbox", Mail("", "A cover letter.\n\n") + Mail("", Diff("three", "between") + "\n") +
                   Mail("", Diff("between", "new"))},
      {"quoted-printable", Mail("Content-Transfer-Encoding: quoted-printable\n",
                                absl::StrReplaceAll(diff, {{"=", "=3D"}, {"+new", "+n=\new"}}))},
      {"attachment", Mail("Content-Type: multipart/mixed;\n boundary=\"b\"\n",
                          attachment + absl::Base64Escape(Read("gz")) + "\n--b--\n")},
  };
  for (const auto& [name, form] : forms) {
    EXPECT_EQ(Apply(form), absl::OkStatus()) << name;
    EXPECT_EQ(Read(kFile), Text("new")) << name;
  }
  EXPECT_EQ(Apply(diff, "moved\n" + Text("three")), absl::OkStatus());
  EXPECT_EQ(Read(kFile), "moved\n" + Text("new"));
  EXPECT_FALSE(took_fuzz_);
  EXPECT_EQ(Apply(diff, "ONE\ntwo\nthree\nx = 4\nfive\n"), absl::OkStatus());
  EXPECT_TRUE(took_fuzz_);
}

TEST_F(PatchTest, PutsANewFileWhereItsFolderIs) {
  for (const std::string prefix : {"", "b/"}) {
    ASSERT_EQ(Apply("--- /dev/null\n+++ " + prefix + "src/added.c\n@@ -0,0 +1 @@\n+x\n"),
              absl::OkStatus());
    EXPECT_TRUE(std::filesystem::remove(At("tree/src/added.c")));
  }
}

TEST_F(PatchTest, OrdersAFolderByNameOrBySeries) {
  Write("set/0000-cover-letter.patch", Mail("", "Hello\n"));
  Write("set/2-first.patch", Diff("three", "first"));
  Write("set/10 second.txt", Diff("first", "second"));
  Write("set/README", "Notes\n");
  EXPECT_EQ(ApplyFrom("set"), absl::OkStatus());
  EXPECT_EQ(Read(kFile), Text("second"));
  EXPECT_THAT(PassedOver(), ElementsAre("0000-cover-letter.patch: it is a cover letter",
                                        "README: it is a README"));

  Write("set/series", "# Only one\r\n\r\n2-first.patch -p1 # why\r\n");
  EXPECT_EQ(ApplyFrom("set"), absl::OkStatus());
  EXPECT_EQ(Read(kFile), Text("first"));
  EXPECT_THAT(PassedOver(), Contains("10 second.txt: the series file does not list it"));
  Write("set/series", "gone.patch\n");
  EXPECT_TRUE(IsRefused(ApplyFrom("set"), "gone.patch"));
  Write("set/series", "\n");
  EXPECT_TRUE(IsRefused(ApplyFrom("set"), "holds no patches"));
}

TEST_F(PatchTest, AppliesAttachmentsByNameAndNotTheBody) {
  const auto part = [](const std::string& headers, const std::string& content) {
    return "\n--b\n" + headers + "\n\n" + content;
  };
  const std::string mail = Mail(
      "Content-Type: multipart/mixed; boundary=b\n",
      part("Content-Type: text/plain", "I tried this first:\n" + Diff("three", "quoted")) +
          part(
              "Content-Disposition: attachment;\n filename*0=\"v2-00\";\n filename*1=\"10.patch\"\n"
              "Content-Transfer-Encoding: BASE64",
              absl::Base64Escape(Diff("second", "third"))) +
          part("Content-Type: text/x-patch; name=\"=?UTF-8?B?djItMDAwMi5wYXRjaA==?=\"\n"
               "Content-Transfer-Encoding: quoted-printable",
               absl::StrReplaceAll(Diff("first", "second"), {{"=", "=3D"}})) +
          part("Content-Disposition: attachment; filename=v2-0001.patch",
               Mail("", Diff("three", "first"))) +
          part("Content-Disposition: attachment; filename=results.txt", "12 tps\n") + "\n--b--\n");
  for (const std::string& form : {mail, absl::StrReplaceAll(mail, {{"\n", "\r\n"}}), "\n" + mail}) {
    EXPECT_EQ(Apply(form), absl::OkStatus());
    EXPECT_EQ(Read(kFile), Text("third"));
    ASSERT_EQ(set_.patches.size(), 3);
    EXPECT_EQ(set_.patches[1].name, "v2-0002.patch in my.patch");
    EXPECT_THAT(PassedOver(),
                ElementsAre("results.txt in my.patch: it holds no unified or context diff",
                            "the diff in the body of my.patch: the mail has patches attached"));
  }
  EXPECT_TRUE(IsRefused(Apply(mail.substr(0, mail.find("v2-0001"))), "cut short"));
}

TEST_F(PatchTest, AppliesASeriesInAnArchive) {
  Write("v3/2.patch", Diff("three", "first"));
  Write("v3/10.txt",
        Mail("Content-Transfer-Encoding: base64\n", absl::Base64Escape(Diff("first", "second"))));
  Write("v3/notes", "Hello\n");
  Shell("tar -czf v3.tgz v3; bsdtar -a -cf v3.zip v3; cp v3.zip v3");
  for (const std::string name : {"v3.tgz", "v3.zip", "v3"}) {
    EXPECT_EQ(ApplyFrom(name), absl::OkStatus()) << name;
    EXPECT_EQ(Read(kFile), Text("second"));
    EXPECT_THAT(PassedOver(), Contains(HasSubstr("notes")));
  }
  Shell("seq 99999 >v3/0; tar -cf - v3 | head -c 9000 >cut.tar");
  EXPECT_TRUE(IsRefused(ApplyFrom("cut.tar"), "cut.tar"));
}

TEST_F(PatchTest, CountsLinesThatLookLikeHeaders) {
  Write("a/f", "-- one\ntwo\n");
  Write("b/f", "++ one\ntwo\nthree\n");
  for (const std::string style : {"-u", "-c"}) {
    v1::AppliedPatch patch;
    CountChanges(Shell("diff " + style + " a/f b/f || true") + "\n-- \n2.39\n", patch);
    ASSERT_EQ(patch.files_size(), 1) << style;
    EXPECT_EQ(patch.files(0).path(), "f");
    EXPECT_EQ(patch.lines_added(), 2);
    EXPECT_EQ(patch.lines_removed(), 1);
  }
}

TEST_F(PatchTest, RefusesOneThatDoesNotApply) {
  const std::string diff = Diff("three", "new");
  EXPECT_TRUE(IsRefused(Apply(""), "my.patch: it holds no"));
  EXPECT_TRUE(IsRefused(Apply("<html>Not found</html>"), "holds no"));
  EXPECT_TRUE(IsRefused(Apply(diff, Text("new")), "applied already"));
  EXPECT_TRUE(IsRefused(Apply(diff, Text("other")), "-three\n+new\n"));
  EXPECT_TRUE(IsRefused(Apply(diff.substr(0, diff.find("+new"))), "my.patch"));
  EXPECT_TRUE(IsRefused(Apply(absl::StrReplaceAll(diff, {{"my file", "absent"}})), "absent.c"));
  Shell("seq 9999 | gzip | head -c 900 >my.patch");
  EXPECT_TRUE(IsRefused(ApplyFrom("my.patch"), "cannot read the patch"));
}

TEST_F(PatchTest, RefusesOneThatIsCutOffWithinAnyLine) {
  Write(kFile, Text("three"));
  Shell(
      "cd tree; git init -q; git add .; sed -i s/three/new/ src/*; echo 'int x;' >src/z.c;"
      "git add -N .; git diff >../whole");
  const std::string whole = Read("whole");
  const size_t second_file = whole.rfind("diff --git");
  for (size_t size = whole.find("+new") + 1; size < whole.size() - 1; ++size) {
    // Nothing tells these from a patch of one file.
    if (size == second_file || size + 1 == second_file || whole[size - 1] == '\n') continue;
    RemoveAll(At("tree/src/z.c"));
    EXPECT_TRUE(IsRefused(Apply(whole.substr(0, size)), "my.patch")) << whole.substr(0, size);
  }
  RemoveAll(At("tree/src/z.c"));
  EXPECT_EQ(Apply(whole.substr(0, whole.size() - 1)), absl::OkStatus());
  EXPECT_EQ(Read("tree/src/z.c"), "int x;\n");
}

TEST_F(PatchTest, NeverAppliesTheOutputOfAFailedTest) {
  Write("tree/expected/temp.out", "right\n");
  Write("tree/results/temp.out", "wrong\n");
  Write("set/1.patch", Diff("three", "new"));
  Shell(
      "diff -U3 $PWD/tree/expected/temp.out $PWD/tree/results/temp.out >set/regression.diffs ||"
      " rm -r tree/results");
  EXPECT_EQ(ApplyFrom("set"), absl::OkStatus());
  EXPECT_THAT(PassedOver(), ElementsAre(HasSubstr("regression.diffs: it is the output of")));
  EXPECT_TRUE(IsRefused(ApplyFrom("set/regression.diffs"), "failed regression test"));
  EXPECT_EQ(Read("tree/expected/temp.out"), "right\n");
}

TEST_F(PatchTest, StaysInsideItsTree) {
  Write("tree/keep", "");
  std::filesystem::create_symlink("..", At("tree/up"));
  for (const std::string path : {"../escaped", "up/escaped"}) {
    EXPECT_TRUE(
        IsRefused(Apply(absl::StrCat("diff --git a/", path, " b/", path, "\n--- /dev/null\n+++ b/",
                                     path, "\n@@ -0,0 +1 @@\n+x\n")),
                  "my.patch"));
    EXPECT_FALSE(Exists(At("escaped")));
  }
}

TEST(TextTest, DecodesAndRepairsUnicode) {
  using std::string_literals::operator""s;
  EXPECT_EQ(Must(DecodeText("\xFE\xFF\0a\0\xE9\x20\xAC\xD8\x3D\xDE\x00"s)), "aé€😀");
  EXPECT_EQ(Must(DecodeText("a\0\xE9\0"s)), "a\0\xE9\0"s);
  EXPECT_TRUE(IsRefused(DecodeText("\xFE\xFF\xD8\x3D"), "UTF-16"));
  EXPECT_EQ(ValidUtf8("aé\xE9z\xC0\x80\xED\xA0\x80😀"), "aé?z?????😀");
  EXPECT_EQ(ValidUtf8("ééé", 3), "éé...");
  EXPECT_EQ(WithUnixLineEnds("a\nb\r\n"), "a\nb\r\n");
  EXPECT_EQ(WithUnixLineEnds("a\rb\r"), "a\nb\n");
}

TEST(ParseMails, ReadsNestedPartsAndTheMailAfterThem) {
  const std::string first = Mail(
      "Content-Type: Multipart/Mixed; BOUNDARY=\"a b\"\n",
      "A preamble.\n--a b\nContent-Type: multipart/alternative; boundary=c\n\n"
      "--c\n\nHello\n--c\nContent-Type: text/html\n\n<p>Hello\n--c--\n"
      "\n--a b\nContent-Disposition: attachment; filename*0*=UTF-8''v1-; filename*1*=1.patch\n\n" +
          Mail("", "Attached\n") + "\n--a b--\n");
  const auto mails = ParseMails(first + Mail("Content-Type: text/plain\n", "Second\n"));
  ASSERT_EQ(mails.value().size(), 2);
  EXPECT_THAT(mails->front().bodies, ElementsAre("Hello"));
  EXPECT_EQ(mails->front().attachments.at(0).name, "v1-1.patch");
  EXPECT_EQ(mails->front().attachments.at(0).bytes, Mail("", "Attached\n"));
  EXPECT_THAT(mails->back().bodies, ElementsAre("Second\n"));
}

TEST(ParseMails, LeavesADiffThatStartsLikeAHeaderWhole) {
  const std::string diff = "Index: a.c\n" + Diff("one", std::string(20000, 'x')) + "no line end";
  EXPECT_THAT(ParseMails(diff).value().at(0).bodies, ElementsAre(diff));
}

TEST(ParseMails, RefusesADamagedEncoding) {
  const std::string mail = Mail("Content-Transfer-Encoding: quoted-printable\n", "x =3 4\n");
  EXPECT_TRUE(IsRefused(ParseMails(mail).status(), "the mail is damaged"));
}

TEST(ParseMails, GivesBackAnyAttachment) {
  ForAll(rc::gen::arbitrary<std::string>(), [](const std::string& bytes) {
    const bool is_base64 = *rc::gen::arbitrary<bool>();
    std::string encoded = is_base64 ? absl::Base64Escape(bytes) : "";
    for (const char byte : is_base64 ? "" : bytes)
      encoded +=
          "=" + absl::BytesToHexString({&byte, 1}) + *rc::gen::element<std::string>("", "=\n");
    const auto mails = ParseMails(absl::StrCat(
        "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/x-patch; name=a\n",
        "Content-Transfer-Encoding: ", is_base64 ? "base64" : "quoted-printable", "\n\n", encoded,
        "\n--b--\n"));
    RC_ASSERT(mails.value().at(0).attachments.at(0).bytes == bytes);
  });
}

}  // namespace
}  // namespace pgresidue
