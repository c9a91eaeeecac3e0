#pragma once

#include <string>

#include "base/status.h"

namespace pgresidue {

// An address that a service listens on.
struct Listener {
  std::string address;      // As gRPC takes it.
  std::string socket_path;  // Empty for TCP.
};

// Parses "unix:PATH" or "HOST:PORT". INVALID_ARGUMENT if it is neither, if the path is too long, or
// if the host is not loopback and there is no TLS; FAILED_PRECONDITION if something else is there.
absl::StatusOr<Listener> ParseListener(const std::string& text, bool has_tls,
                                       std::string_view flag = "--listen");

}  // namespace pgresidue
