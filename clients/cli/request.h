#pragma once

// Turns a command's arguments into what the service is asked. Reads the files that they name, and
// makes paths absolute. Anything wrong is INVALID_ARGUMENT, naming the flag or the line.

#include <string>

#include "base/status.h"
#include "clients/cli/arguments.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

// Where the service is, which decides whether patches are sent as paths or as contents.
enum class Host { kThisOne, kAnother };

absl::StatusOr<v1::Subject> MakeSubject(const Arguments& arguments, Host host);

// The run of `verify`, `replay`, `bench` or `cleanup`. Its notices are for the user, not the
// service.
absl::StatusOr<v1::Run> MakeRun(const Arguments& arguments, Host host);

absl::Status AddLabels(const Arguments& arguments,
                       google::protobuf::Map<std::string, std::string>& labels);

// Sets the limit, seed and jobs.
absl::Status SetSearchSize(const Arguments& arguments, v1::Verification& verification);

// Makes the subject the bloom gate with this seeded fault selected.
void SelectFault(const std::string& name, v1::Subject& subject);

}  // namespace pgresidue::cli
