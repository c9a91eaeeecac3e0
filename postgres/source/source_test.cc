#include "postgres/source/source.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "postgres/testing/test_support.h"

namespace pgresidue {
namespace {

using ::testing::Key;

class SourceTest : public FolderTest {
 protected:
  absl::StatusOr<Source> Get(const std::string& location) {
    return GetSource(location, cache_, reporter_);
  }
  static std::string Content(const Source& source) { return Must(ReadFile(source.root / "file")); }

  void MakeRepository() const {
    Shell(
        "git init -q -b main pg; cd pg; echo '*.log' >.gitignore; echo gone >gone;"
        "for n in 1 2; do printf $n >file; git add .; git commit -qm $n; git tag v$n; done");
  }
};

TEST_F(SourceTest, ReadsArchivesAndRefusesBadOnes) {
  Write("pg-1/file", "text");
  Shell("tar czf top.tgz pg-1; tar cjf flat.tar.bz2 -C pg-1 .; bsdtar -acf top.zip pg-1");
  for (const char* name : {"top.tgz", "flat.tar.bz2", "top.zip"}) {
    const Source source = Must(Get(At(name)));
    EXPECT_EQ(Content(source), "text");
    EXPECT_EQ(source.sha256, Sha256(Read(name)));
  }
  Shell(
      "tar cPf dots.tar --transform 's,^pg-1,..,' pg-1/file; mkdir outside; ln -s $PWD/outside "
      "link;"
      "tar cf link.tar link; tar rf link.tar --transform 's,^pg-1,link,' pg-1/file;"
      "seq 99999 >pg-1/long; tar cz pg-1 | head -c 9000 >cut.tgz");
  EXPECT_TRUE(IsRefused(Get(At("dots.tar")), "outside its tree"));
  EXPECT_TRUE(IsRefused(Get(At("link.tar")), "is a link"));
  EXPECT_THAT(ListFolder(At("outside")), IsEmpty());
  EXPECT_TRUE(IsRefused(Get(At("cut.tgz")), "cannot unpack"));
  EXPECT_TRUE(IsRefused(Get(At("absent")), "does not exist"));
}

TEST_F(SourceTest, LeavesOutWhatABuildLeftInAFolder) {
  Write("pg/file", "");
  Write("pg/.gitignore", "/config.status\n/program\n");
  const std::string clean = Must(Get(At("pg"))).sha256;
  Shell(
      "cd pg; mkdir -p build/src; touch config.status program file.o build/src/Makefile.global;"
      "ln -s $PWD/file absolute; ln -s .. up");
  EXPECT_EQ(Must(Get(At("pg"))).sha256, clean);
  RemoveAll(At("pg/.gitignore"));
  EXPECT_TRUE(IsRefused(Get(At("pg")), "make distclean"));
}

TEST_F(SourceTest, ReadsAWorkingTreeAndItsBaseWithoutWriting) {
  MakeRepository();
  const Source clean = Must(Get(At("pg")));
  EXPECT_FALSE(clean.uncommitted_changes);
  EXPECT_EQ(Must(Get(At("pg#main"))).sha256, clean.sha256);

  Shell(
      "cd pg; printf edited >file; touch untracked ignored.log; touch -d tomorrow .gitignore; rm "
      "gone");
  const std::string listing = "find pg -printf '%p %s %T@ %C@\\n' | sha256sum";
  const std::string before = Shell(listing);
  const Source edited = Must(Get(At("pg")));
  EXPECT_THAT(edited.manifest, ElementsAre(Key(".gitignore"), Key("file"), Key("untracked")));
  EXPECT_TRUE(edited.uncommitted_changes);
  EXPECT_EQ(edited.commit, Shell("git -C pg rev-parse v2"));
  EXPECT_EQ(Content(Must(GetBase(At("pg"), edited, "v1", cache_, reporter_))), "1");
  EXPECT_TRUE(IsRefused(GetBase(At("pg"), edited, "master", cache_, reporter_), "\"master\""));
  EXPECT_EQ(Shell(listing), before);
}

TEST_F(SourceTest, TheBaseIsWhereTheBranchLeftTheRef) {
  MakeRepository();
  Shell(
      "cd pg; git switch -q --orphan other; git commit -q --allow-empty -m other;"
      "git switch -qc topic v1; printf mine >file; git commit -qam mine");
  for (const std::string& location : {At("pg").string(), "file://" + At("pg#topic").string()}) {
    const Source topic = Must(Get(location));
    const Source base = Must(GetBase(location, topic, "main", cache_, reporter_));
    EXPECT_EQ(Content(base), "1");
    EXPECT_EQ(base.commit, Shell("git -C pg rev-parse v1"));
    EXPECT_TRUE(IsRefused(GetBase(location, topic, "other", cache_, reporter_), "no merge base"));
  }
}

TEST_F(SourceTest, FetchesRefsOfAUrl) {
  MakeRepository();
  const std::string url = "file://" + At("pg").string();
  const Source tip = Must(Get(url));
  EXPECT_EQ(Content(tip), "2");
  EXPECT_EQ(Content(Must(GetBase(url, tip, "HEAD~1", cache_, reporter_))), "1");
  EXPECT_EQ(Content(Must(Get(url + "#v1"))), "1");
  EXPECT_EQ(Content(Must(Get(url + "#" + Shell("git -C pg rev-parse --short v1")))), "1");
  Shell("cd pg; printf 3 >file; git commit -qam 3");
  EXPECT_EQ(Content(Must(Get(url + "#main"))), "3");
  EXPECT_TRUE(IsRefused(Get(url + "#absent"), "\"absent\""));
  EXPECT_TRUE(IsRefused(Get(url + "#--all"), "not a git ref"));
  EXPECT_TRUE(IsRefused(Get(url + "-absent#main"), "git repository"));
}

// Serves the folder "site" on the loopback interface as postgresql.org, and stands in for apt-get
// with a script that delivers the file "debian", if there is one.
class DownloadTest : public SourceTest {
 protected:
  DownloadTest() {
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(listener, reinterpret_cast<sockaddr*>(&address), size), 0);
    listen(listener, 4);
    getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
    site_ = Must(Watcher::Start({listener}, [&](int, const std::function<bool()>& released) {
      for (pollfd waiting = {listener, POLLIN}; !released();) {
        if (poll(&waiting, 1, 0) > 0) Answer(accept(listener, nullptr, nullptr));
      }
    }));
    close(listener);
    url_ = absl::StrCat("http://me:secret@127.0.0.1:", ntohs(address.sin_port));
    mirror_.emplace("PGRESIDUE_POSTGRES_URL", url_);

    Write("bin/apt-get",
          absl::StrCat("#!/bin/sh\ncase \"$*\" in\n",
                       "indextargets*) echo file:/debian/ ;;\n*--download-only*) cp ",
                       At("debian").string(), " postgresql.orig.tar.bz2 ;;\nesac\n"));
    Shell(
        "chmod +x bin/apt-get; mkdir pg; for n in 1 2; do printf $n >pg/file; tar cjf $n.tar.bz2 "
        "pg; done");
    pinned_ = {18, "18.1", Sha256(Read("1.tar.bz2"))};
  }

  void Answer(int client) const {
    std::array<char, 4096> buffer = {};
    EXPECT_GT(read(client, buffer.data(), buffer.size() - 1), 4);
    const std::string request = buffer.data() + 4;
    const std::string path = request.substr(0, request.find(' '));
    const auto page = ReadFile(At("site" + path + (path == "/" ? "index" : "")));
    WriteAll(client, page.ok() ? "HTTP/1.0 200 OK\r\n\r\n" + *page : "HTTP/1.0 404 No\r\n\r\n")
        .IgnoreError();
    close(client);
  }

  absl::StatusOr<Source> GetAfresh(const Release& release) {
    RemoveAll(cache_ / "sources");
    return GetRelease(release, cache_, reporter_);
  }

  const ScopedVariable path_{"PATH", At("bin").string() + ":" + CleanEnvironment()["PATH"]};
  const ScopedVariable proxy_{"no_proxy", "127.0.0.1"};
  std::optional<ScopedVariable> mirror_;
  std::unique_ptr<Watcher> site_;
  std::string url_;
  Release pinned_;
};

TEST_F(DownloadTest, PrefersThePinnedReleaseWhereverItIs) {
  const absl::Status nowhere = GetAfresh(pinned_).status();
  EXPECT_TRUE(Fails(nowhere, absl::StatusCode::kUnavailable, "404"));
  EXPECT_THAT(std::string(nowhere.message()), Not(HasSubstr("secret")));
  Write("site/v18.1/postgresql-18.1.tar.bz2", Read("2.tar.bz2"));
  EXPECT_TRUE(Fails(GetAfresh(pinned_), absl::StatusCode::kUnavailable, "has the checksum"));

  Write("debian", Read("2.tar.bz2"));
  EXPECT_EQ(Must(GetAfresh(pinned_)).sha256, Sha256(Read("2.tar.bz2")));
  EXPECT_THAT(reporter_.notices, ElementsAre(HasSubstr("18.1 was not served")));
  EXPECT_EQ(Must(GetRelease(pinned_, cache_, reporter_)).unavailable_release, "18.1");

  Write("site/v18.1/postgresql-18.1.tar.bz2", Read("1.tar.bz2"));
  EXPECT_THAT(Must(GetAfresh(pinned_)).origin, testing::StartsWith("http://127.0.0.1"));
  Write("debian", Read("1.tar.bz2"));
  EXPECT_THAT(Must(GetAfresh(pinned_)).origin, HasSubstr("Debian"));

  Shell("rm -r debian site");
  EXPECT_EQ(Content(Must(GetRelease(pinned_, cache_, reporter_))), "1");
  Write("cache/downloads/any name", Read("1.tar.bz2"));
  EXPECT_EQ(Content(Must(GetAfresh(pinned_))), "1");
}

TEST_F(DownloadTest, TakesTheNewestMinorOfAnotherMajor) {
  Write("site/index", "<a href=\"v16.10/\"> <a href=\"v16.9/\"> <a href=\"v17.11/\">");
  Write("site/v16.10/postgresql-16.10.tar.bz2", Read("2.tar.bz2"));
  Write("site/v16.10/postgresql-16.10.tar.bz2.sha256", Shell("sha256sum 2.tar.bz2"));
  EXPECT_EQ(Content(Must(Get("16"))), "2");
  EXPECT_TRUE(Fails(Get("14"), absl::StatusCode::kUnavailable, "lists no such release"));

  v1::Subject subject;
  subject.mutable_target()->set_source("16");
  EXPECT_TRUE(
      IsRefused(Provision(subject, true, cache_, reporter_), "does not exist for PostgreSQL 16"));
}

TEST_F(SourceTest, TakesASuppliedTarballOfAMajorThatIsNotPinned) {
  for (const char* name : {"16.9.tar.bz2", "16.10.tar.gz", "16.11.tar.gz.sha256", "17.20.tar.gz"})
    Write(std::string("cache/downloads/postgresql-") + name, name);
  EXPECT_EQ(Must(DownloadRelease({16}, cache_, At("new"))).file.filename(),
            "postgresql-16.10.tar.gz");
}

TEST_F(SourceTest, TellsDebiansMirrorFromAVendors) {
  if (!FindTool("apt-get").ok()) GTEST_SKIP() << "this machine has no apt";
  Write("apt.conf", "Dir \"" + At("root").string() + "\";\n");
  Shell(
      R"sh(mkdir -p root/etc/apt root/var/lib/apt/lists/partial root/var/cache/apt root/var/lib/dpkg
    touch root/var/lib/dpkg/status
    for pair in vendor/debian:Vendor mirror:Debian; do
      mkdir -p ${pair%:*} && cd ${pair%:*} && printf 'Package: a\nVersion: 1\nArchitecture: all\n' >Packages
      printf 'Label: %s\nDate: %s\nSHA256:\n %s %s Packages\n' ${pair#*:} "$(date -Ru -d yesterday)" \
        $(sha256sum <Packages | cut -c1-64) $(wc -c <Packages) >Release
      echo "deb [trusted=yes] file:$PWD ./" >>"$OLDPWD/root/etc/apt/sources.list" && cd "$OLDPWD"
    done
    APT_CONFIG=$PWD/apt.conf apt-get -o APT::Sandbox::User=$(id -un) update)sh");
  const ScopedVariable config("APT_CONFIG", At("apt.conf"));
  EXPECT_THAT(Must(DebianMirrors()), ElementsAre(HasSubstr("/mirror/")));
}

TEST_F(DownloadTest, NeverShowsTheCredentialsOfAGitUrl) {
  const std::string message(Get(url_ + "/pg.git#main").status().message());
  EXPECT_THAT(message, HasSubstr("127.0.0.1"));
  EXPECT_THAT(message + testing::PrintToString(reporter_.phases), Not(HasSubstr("secret")));
  EXPECT_EQ(WithoutCredentials("at x://me:a/b@host/p?token=1 and x://host/a@b"),
            "at x://host/p and x://host/a@b");
}

}  // namespace
}  // namespace pgresidue
