#pragma once

#include <string>

#include "base/status.h"
#include "report/rerun.h"

namespace pgresidue::report {

struct RenderOptions {
  bool verbose = false;
  CallerFlags caller;
};

// A run in any state. INVALID_ARGUMENT for a format that it does not have.
absl::StatusOr<std::string> Render(const v1::Run& run, v1::ReportFormat format,
                                   const RenderOptions& options);

// Protobuf's JSON mapping, indented, with zero counts and empty lists.
std::string ToJson(const google::protobuf::Message& message);

}  // namespace pgresidue::report
