#pragma once

#include <memory>
#include <string>

#include "base/status.h"

namespace pgresidue {

class Service;

// Serves a Service's pages over HTTP until it is destroyed.
class WebServer {
 public:
  // Listens where the service's config says. `service` must outlive the result.
  static absl::StatusOr<std::unique_ptr<WebServer>> Start(Service& service);
  virtual ~WebServer() = default;

  // With the port that it got for port 0.
  virtual const std::string& url() const = 0;
};

}  // namespace pgresidue
