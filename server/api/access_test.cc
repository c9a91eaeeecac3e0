// Who may call what, and what is refused.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/api/listeners.h"
#include "server/testing/testing.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using testing::HasSubstr;

absl::Status Send(Client& client, std::string_view method, std::string_view bytes) {
  return client.Exchange(method, bytes, std::chrono::seconds(60),
                         {[](std::string_view) { return absl::OkStatus(); }});
}

Words Methods() {
  const auto* service = v1::ServerInfo::descriptor()->file()->service(0);
  Words names;
  for (int i = 0; i < service->method_count(); ++i) names.emplace_back(service->method(i)->name());
  return names;
}

class AccessTest : public testing::Test, protected TestService {
 protected:
  void StartWithTarget(Words options = {}) {
    const std::string file = folder() / "stock.conf";
    ASSERT_EQ(WriteFile(file, "install = " + InstalledPostgres()), absl::OkStatus());
    options.insert(options.end(), {"--listen", "127.0.0.1:0", "--named-target", "stock=" + file});
    Start(options);
  }

  std::unique_ptr<Client> As(const std::string& name, const std::string& role) {
    return Client::To({tcp_address(), CreateToken(name, role)}).value();
  }

  static absl::Status Submit(Client& client, const v1::Run& run) {
    v1::CreateRunRequest request;
    *request.mutable_run() = run;
    return client.Call<v1::Run>("CreateRun", request).status();
  }
};

TEST_F(AccessTest, EveryRpcRefusesUnauthorizedMalformedAndOversizedRequests) {
  StartWithTarget();
  const auto anonymous = Client::To({tcp_address()}).value();
  const auto mistaken = Client::To({tcp_address(), "pgr_wrong"}).value();
  const auto admin = As("admin", "admin");
  const std::string oversized((16 << 20) + 1, 'x');
  ASSERT_GE(Methods().size(), 15);
  for (const std::string& method : Methods()) {
    SCOPED_TRACE(method);
    EXPECT_EQ(Send(*anonymous, method, "").code(), StatusCode::kUnauthenticated);
    EXPECT_EQ(Send(*mistaken, method, "").code(), StatusCode::kUnauthenticated);
    EXPECT_EQ(Send(*admin, method, "\x0a\x7f").code(), StatusCode::kInternal);
    EXPECT_EQ(Send(*admin, method, oversized).code(), StatusCode::kResourceExhausted);
  }
  EXPECT_EQ(client().Call<v1::ListRunsResponse>("ListRuns", v1::ListRunsRequest())->runs_size(), 0);
}

TEST_F(AccessTest, AWrongFieldIsNamed) {
  Start();
  const auto problem = [&](std::string_view method, const google::protobuf::Message& request) {
    const absl::Status status = Send(client(), method, request.SerializeAsString());
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument) << status;
    return std::string(status.message());
  };
  for (const char* method : {"GetRun", "CancelRun", "DeleteRun", "WatchRun"}) {
    EXPECT_THAT(problem(method, v1::GetRunRequest()), HasSubstr("name:"));
  }
  EXPECT_THAT(problem("CompareRuns", v1::CompareRunsRequest()), HasSubstr("base_run:"));
  EXPECT_THAT(problem("ReadArtifact", v1::ReadArtifactRequest()), HasSubstr("run:"));
  v1::ListRunsRequest list;
  list.set_page_token("made-up");
  EXPECT_THAT(problem("ListRuns", list), HasSubstr("page_token:"));
  list.set_page_size(-1);
  EXPECT_THAT(problem("ListFindings", list), HasSubstr("page_size:"));

  v1::CreateRunRequest create;
  v1::Run& run = *create.mutable_run();
  run.mutable_spec()->mutable_verification()->set_jobs(-1);
  EXPECT_THAT(problem("CreateRun", create), HasSubstr("jobs"));
  (*run.mutable_spec()
        ->mutable_subject()
        ->mutable_target()
        ->mutable_dsn()
        ->mutable_parameters())["password"] = "x";
  EXPECT_THAT(problem("CreateRun", create), HasSubstr("belongs in secrets"));
  (*run.mutable_labels())["a b"] = "";
  EXPECT_THAT(problem("CreateRun", create), HasSubstr("run.labels:"));
}

TEST_F(AccessTest, RolesAllowWhatTheySayAndNoMore) {
  StartWithTarget();
  const auto reader = As("reader", "reader");
  const auto runner = As("runner", "runner");
  const auto other = As("other", "runner");
  const auto admin = As("admin", "admin");
  v1::Run named = LongRun();
  named.mutable_spec()->clear_subject();
  named.set_named_target("stock");
  EXPECT_EQ(Submit(*reader, named).code(), StatusCode::kPermissionDenied);
  ASSERT_EQ(Submit(*runner, named), absl::OkStatus());
  EXPECT_EQ(Get("runs/1").spec().subject().target().install(), InstalledPostgres());

  std::vector<v1::Run> with_code(8, named);
  with_code[0].clear_named_target();
  with_code[1].mutable_spec()->mutable_subject()->add_session_sql("SELECT 1");
  with_code[2].mutable_spec()->mutable_verification()->add_vary()->set_name("work_mem");
  with_code[3].mutable_spec()->mutable_script_replay();
  with_code[4].mutable_spec()->mutable_finding_replay();
  with_code[5].mutable_spec()->mutable_regression()->add_tests("temp");
  with_code[6].mutable_spec()->mutable_verification()->add_sql();
  with_code[7].mutable_spec()->mutable_mutation()->mutable_search()->add_sql();
  for (const v1::Run& run : with_code) {
    EXPECT_EQ(Submit(*runner, run).code(), StatusCode::kPermissionDenied) << run.DebugString();
  }

  v1::GetRunRequest request;
  request.set_name("runs/1");
  const std::string first = request.SerializeAsString();
  EXPECT_EQ(Send(*reader, "GetRun", first), absl::OkStatus());
  EXPECT_EQ(Send(*reader, "CancelRun", first).code(), StatusCode::kPermissionDenied);
  EXPECT_EQ(Send(*other, "CancelRun", first).code(), StatusCode::kPermissionDenied);
  EXPECT_EQ(Send(*runner, "CancelRun", first), absl::OkStatus());
  EXPECT_EQ(Await("runs/1").creator(), "runner");
  EXPECT_EQ(Send(*runner, "DeleteRun", first).code(), StatusCode::kPermissionDenied);
  EXPECT_EQ(Send(*runner, "PruneBuilds", "").code(), StatusCode::kPermissionDenied);
  EXPECT_EQ(Send(*admin, "DeleteRun", first), absl::OkStatus());
  for (const char* method : {"CreateToken", "ListTokens", "DeleteToken"}) {
    EXPECT_EQ(Send(*admin, method, "").code(), StatusCode::kPermissionDenied);
  }

  ASSERT_EQ(Child({Binary(), "tokens", "revoke", "reader", "--state-dir", state_dir()}).Wait(), 0);
  EXPECT_EQ(Send(*reader, "ListRuns", "").code(), StatusCode::kUnauthenticated);
}

TEST_F(AccessTest, ATokenHasItsQuotaAndItsWatchEndsWithIt) {
  StartWithTarget({"--token-queued", "1", "--token-watchers", "1"});
  const std::string running = Create(LongRun());
  AwaitSearching(running);
  const std::string token = CreateToken("runner", "runner");
  const auto runner = Client::To({tcp_address(), token}).value();
  v1::Run named;
  named.set_named_target("stock");
  v1::Run wordy = named;
  wordy.mutable_spec()->mutable_verification()->add_known()->set_reason(std::string(15 << 20, 'x'));
  EXPECT_THAT(Submit(*runner, wordy).message(), HasSubstr("known.reason: longer than"));
  EXPECT_EQ(Submit(*runner, named), absl::OkStatus());
  EXPECT_EQ(Submit(*runner, named).code(), StatusCode::kResourceExhausted);
  EXPECT_EQ(Submit(*As("other", "runner"), named), absl::OkStatus());

  const Words watch = {Binary(), "runs", "watch", running, "--server", tcp_address()};
  Child first(watch, {"PGRESIDUE_TOKEN=" + token});
  ASSERT_TRUE(Eventually([&] { return absl::StrContains(first.errors(), "searching"); }));
  Child second(watch, {"PGRESIDUE_TOKEN=" + token});
  EXPECT_EQ(second.Wait(), 3);
  EXPECT_THAT(second.errors(), HasSubstr("its 1 watchers"));
  ASSERT_EQ(Child({Binary(), "tokens", "revoke", "runner", "--state-dir", state_dir()}).Wait(), 0);
  EXPECT_EQ(first.Wait(), 2);
  EXPECT_THAT(first.errors(), HasSubstr("revoked"));
}

TEST_F(AccessTest, ARunnersMergeHasOnlyWhatItEarned) {
  StartWithTarget();
  const auto runner = As("runner", "runner");
  const auto other = As("other", "runner");
  v1::Run shard = ShortRun();
  shard.mutable_spec()->clear_subject();
  shard.set_named_target("stock");
  (*shard.mutable_labels())["branch"] = "topic";
  v1::Verification& search = *shard.mutable_spec()->mutable_verification();
  search.set_seed(1);
  search.mutable_shard()->set_index(1);
  search.mutable_shard()->set_count(1);
  ASSERT_EQ(Submit(*runner, shard), absl::OkStatus());
  v1::MergeRunsRequest merge;
  merge.add_names(Await("runs/1").name());
  const v1::Run own = runner->Call<v1::Run>("MergeRuns", merge).value();
  EXPECT_EQ(own.labels().at("branch"), "topic");
  EXPECT_TRUE(other->Call<v1::Run>("MergeRuns", merge)->labels().empty());
  v1::ListRunsRequest list;
  list.mutable_filter()->set_target("stock");
  EXPECT_EQ(other->Call<v1::ListRunsResponse>("ListRuns", list)->runs(0).name(), own.name());
  merge.set_names(0, own.name());
  EXPECT_EQ(other->Call<v1::Run>("MergeRuns", merge)->name(), own.name());
  (*merge.mutable_labels())["branch"] = "main";
  EXPECT_EQ(runner->Call<v1::Run>("MergeRuns", merge).status().code(),
            StatusCode::kPermissionDenied);
}

TEST_F(AccessTest, ARunnerChoosesAmongTheAllowedRefs) {
  const std::string file = folder() / "git.conf";
  ASSERT_EQ(WriteFile(file, "postgres = .#main"), absl::OkStatus());
  StartWithTarget({"--named-target", "pg=" + file, "--allow-refs", "pg=topic/*"});
  const auto runner = As("runner", "runner");
  const auto submit = [&](const char* target, const char* ref) {
    v1::Run run;
    run.set_named_target(target);
    run.set_ref(ref);
    return Submit(*runner, run).code();
  };
  EXPECT_EQ(submit("pg", "secret"), StatusCode::kPermissionDenied);
  EXPECT_EQ(submit("stock", "topic/a"), StatusCode::kPermissionDenied);
  for (const char* ref : {"topic/a~3", "topic/../b", "topic/a#b", "topic/a:b"})
    EXPECT_EQ(submit("pg", ref), StatusCode::kInvalidArgument) << ref;
  ASSERT_EQ(submit("pg", "topic/a"), StatusCode::kOk);
  EXPECT_THAT(Get("runs/1").spec().subject().target().source(), testing::EndsWith("#topic/a"));
  v1::ListRunsRequest list;
  for (const auto& [target, count] : {std::pair("pg", 0), {"pg#topic/a", 1}}) {
    list.mutable_filter()->set_target(target);
    EXPECT_EQ(runner->Call<v1::ListRunsResponse>("ListRuns", list)->runs_size(), count);
  }
}

TEST_F(AccessTest, ServesTlsAndKeepsNoToken) {
  const std::string key = folder() / "key.pem";
  const std::string certificate = folder() / "certificate.pem";
  ASSERT_EQ(Child({InstalledPostgres() + "/bin/openssl", "req", "-x509", "-newkey", "ec",
                   "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                   "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate})
                .Wait(),
            0);
  StartWithTarget({"--tls-cert", certificate, "--tls-key", key});
  const std::string token = CreateToken("nightly", "runner");
  Child info({Binary(), "info", "--tls-ca", certificate},
             {"PGRESIDUE_SERVER=" + tcp_address(), "PGRESIDUE_TOKEN=" + token});
  EXPECT_EQ(info.Wait(), 0) << info.errors();
  EXPECT_THAT(info.output(), testing::AllOf(HasSubstr("runner"), HasSubstr("stock")));
  for (const std::string& address : {tcp_address(), "tls://" + tcp_address()}) {
    EXPECT_EQ(Send(*Client::To({address, token}).value(), "ListRuns", "").code(),
              StatusCode::kUnavailable);
  }
  EXPECT_FALSE(absl::StrContains(process().errors(), token));
  for (const auto& file : fs::directory_iterator(state_dir() + "/store")) {
    EXPECT_FALSE(absl::StrContains(ReadFile(file).value(), token)) << file;
  }
  EXPECT_EQ(fs::status(state_dir() + "/socket").permissions(), fs::perms(0600));
}

TEST(ListenerTest, NeedsTlsBeyondLoopbackAndASocketPathThatFits) {
  EXPECT_THAT(ParseListener("0.0.0.0:7000", false).status().message(), HasSubstr("--tls-cert"));
  EXPECT_THAT(ParseListener("[::]:7000", false).status().message(), HasSubstr("--tls-cert"));
  EXPECT_TRUE(ParseListener("0.0.0.0:7000", true).ok());
  EXPECT_TRUE(ParseListener("[::1]:7000", false).ok());
  EXPECT_FALSE(ParseListener("7000", true).ok());
  EXPECT_THAT(ParseListener("unix:/" + std::string(107, 'x'), false).status().message(),
              HasSubstr("107 bytes"));
}

}  // namespace
}  // namespace pgresidue
