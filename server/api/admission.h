#pragma once

#include <string>
#include <string_view>

#include "base/status.h"
#include "pgresidue/v1/host.pb.h"
#include "server/store/store.h"

namespace pgresidue {

// Who makes a call.
struct Caller {
  std::string name;  // The token's; empty for the service's owner.
  v1::Role role = v1::ROLE_UNSPECIFIED;
  std::string authorization;  // A secret, kept to check the token again during a long call.
};

// PERMISSION_DENIED unless the caller has at least that role.
absl::Status Require(const Caller& caller, v1::Role role, std::string_view action);

// INVALID_ARGUMENT unless it is 1 to 63 letters, digits and "_-./".
absl::Status CheckName(std::string_view field, std::string_view name);
absl::Status CheckLabels(std::string_view field,
                         const google::protobuf::Map<std::string, std::string>& labels);

// INVALID_ARGUMENT unless it is like "runs/7".
absl::StatusOr<RunId> ParseRunName(std::string_view field, std::string_view name);

// INVALID_ARGUMENT if it is too long to store.
absl::Status CheckRequestId(std::string_view id);

struct Admitted {
  NewRun run;
  v1::RunSpec with_secrets;
};

// Authorizes and validates a request, draws its seed, and parts what may be stored from what may
// not. Starts nothing.
absl::StatusOr<Admitted> Admit(const Caller& caller, const v1::CreateRunRequest& request,
                               const v1::ServiceConfig& config);

// The same parting for a run that has ended, perhaps on another service. It becomes the caller's.
absl::StatusOr<NewRun> AdmitEnded(const Caller& caller, v1::Run run,
                                  const v1::ServiceConfig& config);

}  // namespace pgresidue
