#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/status.h"

namespace pgresidue {
namespace v1 {
class ServiceConfig;
}

namespace cli {

// The service that is linked into the binary; server/host.h has the contracts. `main` supplies it,
// so that nothing else in the client depends on the server.
struct LinkedService {
  std::string version;
  absl::Status (*serve)(const v1::ServiceConfig&, const std::function<int()>& stop_requests);
  absl::Status (*with_private)(const v1::ServiceConfig&, const std::function<absl::Status(int)>&);
};

// Runs the command that the words after the program's name give, and returns the exit code.
int Main(const std::vector<std::string>& words, const LinkedService& service);

}  // namespace cli
}  // namespace pgresidue
