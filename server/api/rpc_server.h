#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/status.h"

namespace pgresidue {

class Service;

// Serves a Service over gRPC, with health and reflection, until it is destroyed.
class RpcServer {
 public:
  // Listens where the service's config says. `service` must outlive the result.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(Service& service);
  virtual ~RpcServer() = default;

  // Where it listens, with the port that it got for port 0.
  virtual const std::vector<std::string>& addresses() const = 0;

  // A connected Unix socket that has no name, so that only its holder can call. The caller owns it.
  virtual absl::StatusOr<int> Connect() = 0;

  // Makes the health service answer NOT_SERVING.
  virtual void ReportDraining() = 0;
};

}  // namespace pgresidue
