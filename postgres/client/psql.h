#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "base/process.h"
#include "base/status.h"
#include "postgres/client/server.h"

namespace pgresidue {

// Makes a client program of any release connect as this process would, trusting the same
// certificates, with nothing on its command line. It needs a folder of its own.
absl::Status HandOver(const ConnectionParameters& parameters, Program& program);

// Runs a program that uses libpq, in an empty folder. No parameter of the connection is on its
// command line.
absl::StatusOr<ProcessResult> RunClient(const std::vector<std::string>& argv,
                                        const ConnectionParameters& parameters,
                                        const ProcessOptions& process);

// The one that is installed with our psql; empty if there is none.
std::filesystem::path FindIsolationTester();

// Runs a script as `psql -X -v ON_ERROR_STOP=1 -f`. The exit code is psql's: 0 for success, 2 for
// a lost or refused connection, 3 for an error in the script. The output has both streams.
// `options` is added to libpq's parameter of that name, as in "-c work_mem=1MB".
// FAILED_PRECONDITION if there is no psql.
absl::StatusOr<ProcessResult> RunPsql(const Server& server, std::string_view script,
                                      std::chrono::milliseconds timeout,
                                      std::string_view options = "");

// RunClient() of a psql with -X and these arguments.
absl::StatusOr<ProcessResult> RunPsqlWith(const std::filesystem::path& program,
                                          ConnectionParameters parameters,
                                          const std::vector<std::string>& arguments,
                                          const ProcessOptions& process,
                                          std::string_view options = "");

// The same with the server's own psql.
inline absl::StatusOr<ProcessResult> RunPsqlWith(const Server& server,
                                                 const std::vector<std::string>& arguments,
                                                 const ProcessOptions& process,
                                                 std::string_view options = "") {
  return RunPsqlWith(server.psql(), server.parameters(), arguments, process, options);
}

}  // namespace pgresidue
