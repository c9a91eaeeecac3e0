#pragma once

// The two ways to run a service in this process.

#include <functional>

#include "base/status.h"

namespace pgresidue {
namespace v1 {
class ServiceConfig;
}

// Serves on the config's listeners, with the log on, until `stop_requests` returns 1. Then it
// drains: running runs get `drain_seconds`, or until it returns 2, and are otherwise requeued. It
// forks first, so no other thread may be running.
absl::Status Serve(const v1::ServiceConfig& given, const std::function<int()>& stop_requests);

// Runs a private service while `use` runs, and hands it a connected socket to own.
absl::Status WithPrivateService(const v1::ServiceConfig& config,
                                const std::function<absl::Status(int socket)>& use);

}  // namespace pgresidue
