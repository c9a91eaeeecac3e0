#include "server/host.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "server/api/rpc_server.h"
#include "server/api/service.h"
#include "server/api/version.h"
#include "server/scheduler/execution.h"
#include "server/scheduler/log.h"
#include "server/web/web_server.h"
#include "server/worker/sandboxed_job.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

void Pause() { std::this_thread::sleep_for(std::chrono::milliseconds(50)); }

absl::Status CheckNamedTargets(const v1::ServiceConfig& config) {
  for (const auto& [name, subject] : config.named_targets()) {
    RETURN_IF_ERROR(CheckName("--named-target", name));
    v1::CreateRunRequest request;
    request.mutable_run()->set_named_target(name);
    const absl::Status status = Admit({"", v1::ROLE_ADMIN}, request, config).status();
    if (!status.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the target '", name, "': ", status.message()));
    }
  }
  for (const v1::Setting& allowed : config.allowed_refs()) {
    if (config.named_targets().contains(allowed.name())) continue;
    return absl::InvalidArgumentError("--allow-refs: there is no named target '" + allowed.name() +
                                      "'");
  }
  return absl::OkStatus();
}

// Raises the limit on open files, and returns how many connections each listener can then hold
// without taking the descriptors that the store and the workers need.
int MakeRoomForConnections(const v1::ServiceConfig& config) {
  constexpr rlim_t kConnections = 2000;
  const rlim_t listeners = config.listen_size() + (config.http().empty() ? 0 : 1);
  const rlim_t reserve = 128 + 4 * config.limits().concurrent_runs();
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::clamp(reserve + listeners * kConnections, files.rlim_cur, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
  const rlim_t room = files.rlim_cur - std::min(reserve, files.rlim_cur / 2);
  return static_cast<int>(std::min(kConnections, room / listeners));
}

}  // namespace

absl::Status Serve(const v1::ServiceConfig& given, const std::function<int()>& stop_requests) {
  v1::ServiceConfig config = given;
  EnableLog();
  // Other processes of this user may then not read our memory, environment or open files.
  prctl(PR_SET_DUMPABLE, 0);
  RETURN_IF_ERROR(CheckNamedTargets(config));
  if (const absl::Status tried = TrySandbox(); !tried.ok()) {
    config.set_no_sandbox_reason(ValidUtf8(tried.message()));
    Log("no_sandbox", {{"error", NoSandbox(config).message()}});
  }
  config.set_connections(MakeRoomForConnections(config));
  ASSIGN_OR_RETURN(const std::unique_ptr<Service> service, Service::Open(config));
  ASSIGN_OR_RETURN(const std::unique_ptr<RpcServer> server, RpcServer::Start(*service));
  std::unique_ptr<WebServer> pages;
  if (!config.http().empty()) {
    ASSIGN_OR_RETURN(pages, WebServer::Start(*service));
  }
  RETURN_IF_ERROR(service->Start());
  for (const std::string& address : server->addresses()) {
    Log("listening", {{"address", address}});
  }
  if (pages != nullptr) Log("serving_pages", {{"url", pages->url()}});
  Log("started", {{"version", kVersion},
                  {"state_dir", config.state_dir()},
                  {"connections", absl::StrCat(config.connections())}});
  while (stop_requests() == 0) Pause();

  server->ReportDraining();
  service->scheduler().Drain();
  Log("draining");
  const auto deadline = Clock::now() + std::chrono::duration<double>(config.drain_seconds());
  while (!service->scheduler().IsIdle() && stop_requests() < 2 && Clock::now() < deadline) Pause();
  Log("stopping");
  return absl::OkStatus();
}

absl::Status WithPrivateService(const v1::ServiceConfig& config,
                                const std::function<absl::Status(int socket)>& use) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Service> service, Service::Open(config));
  ASSIGN_OR_RETURN(const std::unique_ptr<RpcServer> server, RpcServer::Start(*service));
  RETURN_IF_ERROR(service->Start());
  ASSIGN_OR_RETURN(const int socket, server->Connect());
  return use(socket);
}

}  // namespace pgresidue
