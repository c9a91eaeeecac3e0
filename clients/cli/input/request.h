#pragma once

// Turns a command's arguments into what the service is asked. Reads the files that they name, and
// makes paths absolute. Anything wrong is INVALID_ARGUMENT, naming the flag or the line.

#include <string>

#include "base/status.h"
#include "clients/cli/input/arguments.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

// Where the service is, which decides whether patches are sent as paths or as contents. For
// any host, paths stay paths and need not exist here.
enum class Host { kThisOne, kAnother, kAny };

absl::StatusOr<v1::Subject> MakeSubject(const Arguments& arguments, Host host);

// The run of a command that makes one.
absl::StatusOr<v1::Run> MakeRun(const Arguments& arguments, Host host);

absl::Status AddLabels(const Arguments& arguments,
                       google::protobuf::Map<std::string, std::string>& labels);

}  // namespace pgresidue::cli
