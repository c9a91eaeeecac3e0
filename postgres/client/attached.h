#pragma once

#include <memory>
#include <string>

#include "base/status.h"
#include "postgres/client/server.h"

namespace pgresidue {

// Refuses keywords that libpq lacks, secrets among the parameters, and a service name, which only
// the client can resolve. The message never holds a value.
absl::Status ValidateConnection(const ConnectionParameters& parameters,
                                const ConnectionParameters& secrets);

// The user, host, port and database, for people.
std::string DescribeConnection(const ConnectionParameters& parameters);

// Connects once to a running server. Certificates and keys are the contents in `secrets`: no file
// or ticket of this process is used. UNAVAILABLE with libpq's words if that fails.
absl::StatusOr<std::unique_ptr<Server>> Attach(const ConnectionParameters& parameters,
                                               const ConnectionParameters& secrets);

}  // namespace pgresidue
