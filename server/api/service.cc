#include "server/api/service.h"

#include <algorithm>
#include <map>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/sha256.h"
#include "base/tools.h"
#include "google/protobuf/util/time_util.h"
#include "report/render.h"
#include "server/api/earlier.h"
#include "server/history/comparison.h"

namespace pgresidue {
namespace {

using namespace std::chrono_literals;

constexpr int kDefaultPageSize = 50;
constexpr int kMaxPageSize = 500;
constexpr std::size_t kChunkBytes = 64 << 10;
constexpr std::int64_t kRequestBytes = 16 << 20;
constexpr int kWatchers = 500;

template <typename Chunk>
absl::Status SendInChunks(std::string_view content, const Service::Stream<Chunk>& stream) {
  for (std::size_t offset = 0; offset < content.size(); offset += kChunkBytes) {
    Chunk chunk;
    chunk.set_data(content.substr(offset, kChunkBytes));
    if (!stream.send(chunk)) return absl::CancelledError("the reader has gone");
  }
  return absl::OkStatus();
}

// A page of a list: its size, where it starts, and the token of the page after it.
class Paging {
 public:
  // `conditions` is what else the request selects by; a token is good only with the same.
  template <typename Request>
  static absl::StatusOr<Paging> Of(const Request& request, std::string_view conditions) {
    const v1::RunFilter& filter = request.filter();
    RETURN_IF_ERROR(CheckFilter(filter));
    if (request.page_size() < 0) return absl::InvalidArgumentError("page_size: it is negative");
    Paging paging;
    if (request.page_size() > 0) paging.size = std::min(request.page_size(), kMaxPageSize);
    const std::map<std::string, std::string> labels(filter.labels().begin(), filter.labels().end());
    paging.digest_ =
        Sha256(absl::StrCat(absl::StrJoin(labels, "\n", absl::PairFormatter("=")), filter.verdict(),
                            filter.target(), "\n", filter.benchmark_cell(),
                            filter.since().seconds(), "\n", filter.until().seconds(),
                            request.GetTypeName(), conditions))
            .substr(0, 12);
    if (request.page_token().empty()) return paging;
    std::string text;
    if (absl::WebSafeBase64Unescape(request.page_token(), &text) &&
        absl::SimpleAtoi(absl::StripPrefix(text, paging.digest_), &paging.before) &&
        paging.before > 0 && paging.Token(paging.before) == request.page_token()) {
      return paging;
    }
    return absl::InvalidArgumentError("page_token: it is not from a list with the same filter");
  }

  std::string Token(std::int64_t next) const {
    return next == 0 ? "" : absl::WebSafeBase64Escape(absl::StrCat(digest_, next));
  }

  int size = kDefaultPageSize;
  std::int64_t before = Store::kFirstPage;

 private:
  static absl::Status CheckFilter(const v1::RunFilter& filter) {
    using google::protobuf::util::TimeUtil;
    if (!v1::Verdict_IsValid(filter.verdict())) {
      return absl::InvalidArgumentError("filter.verdict: there is no such verdict");
    }
    if (!TimeUtil::IsTimestampValid(filter.since())) {
      return absl::InvalidArgumentError("filter.since: it is not a valid time");
    }
    if (!TimeUtil::IsTimestampValid(filter.until())) {
      return absl::InvalidArgumentError("filter.until: it is not a valid time");
    }
    return CheckLabels("filter.labels", filter.labels());
  }

  std::string digest_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> Service::Open(v1::ServiceConfig config) {
  const std::filesystem::path folder = std::filesystem::path(config.state_dir()) / "store";
  config.add_hidden_paths(folder.string());
  config.add_hidden_paths(config.state_dir() + "/socket");
  if (!config.tls_key().empty()) config.add_hidden_paths(config.tls_key());
  for (std::string_view address : config.listen()) {
    if (absl::ConsumePrefix(&address, "unix:")) config.add_hidden_paths(address);
  }
  config.mutable_limits()->set_request_bytes(kRequestBytes);
  config.mutable_limits()->set_watchers(kWatchers);
  ReclaimRuntimeFolders();
  GuardedFolder::ReclaimAbandoned(std::filesystem::path(config.cache_dir()) / "scratch");
  std::unique_ptr<Service> service(new Service);
  service->config_ = std::move(config);
  ASSIGN_OR_RETURN(service->store_, Store::Open(folder));
  OwnerId owner = kServeOwner;
  if (service->config_.listen().empty()) {
    std::random_device random;
    owner = std::uniform_int_distribution<OwnerId>(kServeOwner + 1, OwnerId{1} << 62)(random);
  }
  if (!service->store_->locks().TryOwn(owner)) {
    return absl::FailedPreconditionError(
        absl::StrCat("another `pgresidue serve` is using ", service->config_.state_dir()));
  }
  service->scheduler_ = std::make_unique<Scheduler>(service->config_, *service->store_, owner);
  return service;
}

Service::Answer<v1::Run> Service::CreateRun(const Caller& caller,
                                            const v1::CreateRunRequest& request) {
  v1::CreateRunRequest whole = request;
  ASSIGN_OR_RETURN(*whole.mutable_run(), WithEarlierRuns(caller, request.run(), *store_));
  ASSIGN_OR_RETURN(const Admitted admitted, Admit(caller, whole, config_));
  ASSIGN_OR_RETURN(const RunId id, scheduler_->Submit(admitted.run, admitted.with_secrets));
  return store_->Get(id);
}

Service::Answer<v1::Run> Service::GetRun(const Caller& /*caller*/,
                                         const v1::GetRunRequest& request) {
  ASSIGN_OR_RETURN(const RunId id, ParseRunName("name", request.name()));
  return store_->Get(id);
}

Service::Answer<v1::Run> Service::CancelRun(const Caller& caller,
                                            const v1::CancelRunRequest& request) {
  RETURN_IF_ERROR(Require(caller, v1::ROLE_RUNNER, "cancelling a run"));
  ASSIGN_OR_RETURN(const RunId id, ParseRunName("name", request.name()));
  ASSIGN_OR_RETURN(const v1::Run run, store_->Get(id));
  if (run.creator() != caller.name) {
    RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, "cancelling another caller's run"));
  }
  RETURN_IF_ERROR(store_->Cancel(id));
  return store_->Get(id);
}

Service::Answer<Service::Empty> Service::DeleteRun(const Caller& caller,
                                                   const v1::DeleteRunRequest& request) {
  RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, "deleting a run"));
  ASSIGN_OR_RETURN(const RunId id, ParseRunName("name", request.name()));
  RETURN_IF_ERROR(store_->Delete(id));
  return Empty();
}

absl::StatusOr<std::shared_ptr<void>> Service::AddWatcher(const Caller& caller) {
  const std::lock_guard lock(watchers_mutex_);
  const int quota = caller.role < v1::ROLE_ADMIN ? config_.limits().token_watchers() : 0;
  if (quota > 0 && std::cmp_greater_equal(watchers_.count(caller.name), quota)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the token '", caller.name, "' has its ", quota, " watchers"));
  }
  if (std::ssize(watchers_) >= kWatchers) {
    return absl::ResourceExhaustedError(absl::StrCat("the service has ", kWatchers, " watchers"));
  }
  return std::shared_ptr<void>(nullptr, [this, entry = watchers_.insert(caller.name)](void*) {
    const std::lock_guard leaving(watchers_mutex_);
    watchers_.erase(entry);
  });
}

absl::Status Service::WatchRun(const Caller& caller, const v1::WatchRunRequest& request,
                               const Stream<v1::RunEvent>& stream) {
  ASSIGN_OR_RETURN(const RunId id, ParseRunName("name", request.name()));
  std::int64_t after = request.after_event();
  if (after < 0) return absl::InvalidArgumentError("after_event: it is negative");
  ASSIGN_OR_RETURN(const std::shared_ptr<void> watcher, AddWatcher(caller));
  // Each watcher reads the store at its own pace, so a slow one holds up nobody and buffers
  // nothing.
  while (!stream.is_abandoned()) {
    const std::uint64_t seen = store_->changes();
    const bool closing = watches_ended_;
    ASSIGN_OR_RETURN(const Store::Events next, store_->EventsAfter(id, after));
    if (!caller.authorization.empty()) RETURN_IF_ERROR(Authenticate(caller.authorization).status());
    for (const v1::RunEvent& event : next.events) {
      if (!stream.send(event)) return absl::CancelledError("the watcher has gone");
      after = event.number();
    }
    if (next.ended) return absl::OkStatus();
    if (closing) return absl::UnavailableError("the service is shutting down");
    if (!next.events.empty()) continue;
    RETURN_IF_ERROR(scheduler_->StorageTrouble(id));
    store_->WaitForChange(seen, 2s);
  }
  return absl::CancelledError("the watcher has gone");
}

void Service::EndWatches() {
  watches_ended_ = true;
  store_->Wake();
}

Service::Answer<v1::ListRunsResponse> Service::ListRuns(const Caller& /*caller*/,
                                                        const v1::ListRunsRequest& request) {
  ASSIGN_OR_RETURN(const Paging paging, Paging::Of(request, ""));
  ASSIGN_OR_RETURN(auto page, store_->ListRuns(request.filter(), paging.before, paging.size));
  v1::ListRunsResponse response;
  for (v1::Run& run : page.items) *response.add_runs() = std::move(run);
  response.set_next_page_token(paging.Token(page.next));
  return response;
}

Service::Answer<v1::ListFindingsResponse> Service::ListFindings(
    const Caller& /*caller*/, const v1::ListFindingsRequest& request) {
  RunId run = 0;
  if (!request.run().empty()) {
    ASSIGN_OR_RETURN(run, ParseRunName("run", request.run()));
  }
  ASSIGN_OR_RETURN(
      const Paging paging,
      Paging::Of(request, absl::StrCat(run, "\n", request.state(), request.fingerprint_prefix())));
  ASSIGN_OR_RETURN(auto page,
                   store_->ListFindings(request.filter(), run, request.fingerprint_prefix(),
                                        paging.before, paging.size));
  v1::ListFindingsResponse response;
  for (v1::FindingRecord& record : page.items) {
    if (request.state() == v1::FindingRecord::STATE_UNSPECIFIED ||
        request.state() == record.state())
      *response.add_findings() = std::move(record);
  }
  response.set_next_page_token(paging.Token(page.next));
  return response;
}

Service::Answer<v1::CompareRunsResponse> Service::CompareRuns(
    const Caller& /*caller*/, const v1::CompareRunsRequest& request) {
  const auto finished = [this](std::string_view field, std::string_view name) -> Answer<v1::Run> {
    ASSIGN_OR_RETURN(const RunId id, ParseRunName(field, name));
    ASSIGN_OR_RETURN(v1::Run run, store_->Get(id));
    if (run.state() == v1::Run::STATE_FINISHED) return run;
    return absl::FailedPreconditionError(absl::StrCat(field, ": ", name, " has no verdict"));
  };
  ASSIGN_OR_RETURN(const v1::Run earlier, finished("base_run", request.base_run()));
  ASSIGN_OR_RETURN(const v1::Run later, finished("run", request.run()));
  return Compare(earlier, later);
}

absl::Status Service::ReadArtifact(const Caller& caller, const v1::ReadArtifactRequest& request,
                                   const Stream<v1::ReadArtifactResponse>& stream) {
  ASSIGN_OR_RETURN(const RunId id, ParseRunName("run", request.run()));
  if (request.artifact().empty() || request.artifact().size() > 255) {
    return absl::InvalidArgumentError("artifact: a name must be 1 to 255 bytes");
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<void> watcher, AddWatcher(caller));
  ASSIGN_OR_RETURN(const std::string content, store_->GetArtifact(id, request.artifact()));
  return SendInChunks(content, stream);
}

absl::Status Service::RenderReport(const Caller& caller, const v1::RenderReportRequest& request,
                                   const Stream<v1::RenderReportResponse>& stream) {
  ASSIGN_OR_RETURN(const RunId id, ParseRunName("run", request.run()));
  ASSIGN_OR_RETURN(const std::shared_ptr<void> watcher, AddWatcher(caller));
  ASSIGN_OR_RETURN(const v1::Run run, store_->Get(id));
  ASSIGN_OR_RETURN(const std::string text,
                   report::Render(run, request.format(), {.verbose = request.verbose()}));
  return SendInChunks(text, stream);
}

}  // namespace pgresidue
