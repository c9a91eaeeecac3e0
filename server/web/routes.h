#pragma once

#include <string>

#include "base/status.h"
#include "report/site/site.h"

namespace pgresidue {

class Service;

struct Resource {
  std::string body;
  const char* type = "text/html; charset=utf-8";
};

// What a reader gets for a decoded path. NOT_FOUND, or INVALID_ARGUMENT for a wrong parameter. Its
// work does not grow with the number of stored runs.
absl::StatusOr<Resource> Route(Service& service, const std::string& path,
                               const report::Query& query);

}  // namespace pgresidue
