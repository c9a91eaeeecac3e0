// The calls about the service itself: its description, its cache of builds and its tokens.

#include <openssl/rand.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/frames.h"
#include "jobs/job.h"
#include "postgres/source/cache.h"
#include "server/api/service.h"
#include "server/api/version.h"
#include "server/store/store_format.h"

namespace pgresidue {
namespace {

constexpr int kTokenBytes = 32;
constexpr double kCenturySeconds = 36525.0 * 86400;

v1::Build BuildOf(const CacheItem& item) {
  v1::Build build;
  build.set_path(item.path.string());
  build.set_kind(item.kind);
  build.set_title(item.title);
  build.set_size_bytes(static_cast<std::int64_t>(item.bytes));
  *build.mutable_last_use_time() = TimeAt(absl::ToUnixMicros(absl::FromChrono(item.last_used)));
  build.set_in_use(item.in_use);
  RepairText(build);
  return build;
}

}  // namespace

Service::Answer<v1::ServerInfo> Service::GetServerInfo(
    const Caller& caller, const v1::GetServerInfoRequest& /*request*/) {
  v1::ServerInfo info;
  info.set_version(kVersion);
  *info.mutable_limits() = config_.limits();
  for (const auto& [name, subject] : config_.named_targets()) info.add_named_targets(name);
  std::sort(info.mutable_named_targets()->begin(), info.mutable_named_targets()->end());
  for (const v1::SeededFault& fault : SeededFaults()) *info.add_seeded_faults() = fault;
  info.set_role(caller.role);
  return info;
}

Service::Answer<v1::ListBuildsResponse> Service::ListBuilds(
    const Caller& /*caller*/, const v1::ListBuildsRequest& /*request*/) {
  v1::ListBuildsResponse response;
  for (const CacheItem& item : ListCache(config_.cache_dir()))
    *response.add_builds() = BuildOf(item);
  return response;
}

Service::Answer<v1::PruneBuildsResponse> Service::PruneBuilds(
    const Caller& caller, const v1::PruneBuildsRequest& request) {
  RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, "pruning the cache"));
  const double seconds = request.unused_seconds();
  if (std::isnan(seconds) || seconds < 0 || seconds > kCenturySeconds) {
    return absl::InvalidArgumentError("unused_seconds: it must be from 0 to 100 years");
  }
  ASSIGN_OR_RETURN(const std::vector<CacheItem> removed,
                   PruneCache(config_.cache_dir(), std::chrono::seconds(std::llround(seconds)),
                              request.validate_only()));
  v1::PruneBuildsResponse response;
  for (const CacheItem& item : removed) *response.add_removed() = BuildOf(item);
  return response;
}

Service::Answer<Caller> Service::Authenticate(std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "authorization: a token is needed; set PGRESIDUE_TOKEN, or send 'Bearer TOKEN'");
  }
  ASSIGN_OR_RETURN(const std::optional<v1::Token> token,
                   store_->FindToken(authorization.substr(kScheme.size())));
  if (!token) return absl::UnauthenticatedError("authorization: the token is unknown or revoked");
  return Caller{token->name(), token->role(), std::string(authorization)};
}

// Whoever can start a private service can open the store's files, so nothing is given away.
absl::Status Service::RequirePrivate() const {
  if (config_.listen().empty()) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "tokens are managed on the service's host, with --state-dir and without --server");
}

Service::Answer<v1::Token> Service::CreateToken(const Caller& /*caller*/,
                                                const v1::CreateTokenRequest& request) {
  RETURN_IF_ERROR(RequirePrivate());
  RETURN_IF_ERROR(CheckName("token.name", request.token().name()));
  v1::Token token = request.token();
  if (token.role() == v1::ROLE_UNSPECIFIED || !v1::Role_IsValid(token.role())) {
    return absl::InvalidArgumentError("token.role: it must be reader, runner or admin");
  }
  std::string random(kTokenBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), kTokenBytes) != 1) {
    return absl::InternalError("no random bytes for a token");
  }
  token.set_secret(absl::StrCat("pgr_", absl::BytesToHexString(random)));
  *token.mutable_create_time() = TimeAt(NowMicros());
  RETURN_IF_ERROR(store_->AddToken(token));
  return token;
}

Service::Answer<v1::ListTokensResponse> Service::ListTokens(
    const Caller& /*caller*/, const v1::ListTokensRequest& /*request*/) {
  RETURN_IF_ERROR(RequirePrivate());
  ASSIGN_OR_RETURN(const std::vector<v1::Token> tokens, store_->Tokens());
  v1::ListTokensResponse response;
  response.mutable_tokens()->Assign(tokens.begin(), tokens.end());
  return response;
}

Service::Answer<Service::Empty> Service::DeleteToken(const Caller& /*caller*/,
                                                     const v1::DeleteTokenRequest& request) {
  RETURN_IF_ERROR(RequirePrivate());
  RETURN_IF_ERROR(CheckName("name", request.name()));
  RETURN_IF_ERROR(store_->DeleteToken(request.name()));
  return Empty();
}

}  // namespace pgresidue
