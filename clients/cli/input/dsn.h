#pragma once

#include <string>

#include "base/status.h"
#include "pgresidue/v1/target.pb.h"

namespace pgresidue::cli {

// Resolves a URI, conninfo or database name as psql would: with the PG* variables, service files,
// the password file, and the contents of certificate and key files. It does not connect.
// INVALID_ARGUMENT never repeats a password.
absl::StatusOr<v1::Connection> ResolveDsn(const std::string& dsn);

}  // namespace pgresidue::cli
