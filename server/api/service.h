#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>

#include "pgresidue/v1/host.pb.h"
#include "server/api/admission.h"
#include "server/scheduler/scheduler.h"
#include "server/store/store.h"

namespace pgresidue {

// VerifierService without gRPC: proto/pgresidue/v1/service.proto has each call's contract.
// Thread-safe. It executes /proc/self/exe for its workers, so `main` must honour kWorkerCommand.
class Service {
 public:
  template <typename Response>
  using Answer = absl::StatusOr<Response>;
  using Empty = google::protobuf::Empty;

  // The caller's end of a streaming call.
  template <typename Response>
  struct Stream {
    std::function<bool(const Response&)> send;  // False if the caller has gone.
    std::function<bool()> is_abandoned;
  };

  // FAILED_PRECONDITION if the store is too new, or if the config has listeners and so does
  // another service on that store. No run starts before Start.
  static absl::StatusOr<std::unique_ptr<Service>> Open(v1::ServiceConfig config);
  absl::Status Start() { return scheduler_->Start(); }

  const v1::ServiceConfig& config() const { return config_; }
  Store& store() { return *store_; }
  Scheduler& scheduler() { return *scheduler_; }
  // Ends every WatchRun with UNAVAILABLE.
  void EndWatches();

  // The bearer of a token, from the value of "authorization". UNAUTHENTICATED if it is not known.
  Answer<Caller> Authenticate(std::string_view authorization);

  Answer<v1::Run> CreateRun(const Caller& caller, const v1::CreateRunRequest& request);
  Answer<v1::Run> GetRun(const Caller& caller, const v1::GetRunRequest& request);
  Answer<v1::Run> CancelRun(const Caller& caller, const v1::CancelRunRequest& request);
  Answer<Empty> DeleteRun(const Caller& caller, const v1::DeleteRunRequest& request);
  absl::Status WatchRun(const Caller& caller, const v1::WatchRunRequest& request,
                        const Stream<v1::RunEvent>& stream);
  Answer<v1::ListRunsResponse> ListRuns(const Caller& caller, const v1::ListRunsRequest& request);
  Answer<v1::ListFindingsResponse> ListFindings(const Caller& caller,
                                                const v1::ListFindingsRequest& request);
  Answer<v1::CompareRunsResponse> CompareRuns(const Caller& caller,
                                              const v1::CompareRunsRequest& request);
  absl::Status ReadArtifact(const Caller& caller, const v1::ReadArtifactRequest& request,
                            const Stream<v1::ReadArtifactResponse>& stream);
  absl::Status RenderReport(const Caller& caller, const v1::RenderReportRequest& request,
                            const Stream<v1::RenderReportResponse>& stream);

  // In service_merge.cc.
  Answer<v1::Run> MergeRuns(const Caller& caller, const v1::MergeRunsRequest& request);

  // In service_host.cc.
  Answer<v1::ServerInfo> GetServerInfo(const Caller& caller,
                                       const v1::GetServerInfoRequest& request);
  Answer<v1::ListBuildsResponse> ListBuilds(const Caller& caller,
                                            const v1::ListBuildsRequest& request);
  Answer<v1::PruneBuildsResponse> PruneBuilds(const Caller& caller,
                                              const v1::PruneBuildsRequest& request);
  Answer<v1::Token> CreateToken(const Caller& caller, const v1::CreateTokenRequest& request);
  Answer<v1::ListTokensResponse> ListTokens(const Caller& caller,
                                            const v1::ListTokensRequest& request);
  Answer<Empty> DeleteToken(const Caller& caller, const v1::DeleteTokenRequest& request);

 private:
  Service() = default;
  absl::Status RequirePrivate() const;
  // A stream has a thread for as long as its reader takes, so each counts as a watcher until the
  // result goes.
  absl::StatusOr<std::shared_ptr<void>> AddWatcher(const Caller& caller);

  v1::ServiceConfig config_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Scheduler> scheduler_;
  std::mutex watchers_mutex_;
  std::multiset<std::string> watchers_;  // Their callers' names.
  std::atomic<bool> watches_ended_ = false;
};

}  // namespace pgresidue
