#include "postgres/client/psql.h"

#include <libpq-fe.h>

#include <cstdlib>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/tools.h"

namespace pgresidue {

absl::Status HandOver(const ConnectionParameters& parameters, Program& program) {
  program.environment["HOME"] = program.folder;
  for (const char* name : {"SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    if (const char* value = std::getenv(name)) program.environment[name] = value;
  }
  // Variables also apply after \connect, and an older libpq ignores those that it does not know.
  // The few parameters that have none go in a service file.
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> known(
      PQconninfoParse("", nullptr), PQconninfoFree);
  std::string service;
  for (const PQconninfoOption* option = known.get(); option->keyword != nullptr; ++option) {
    const auto parameter = parameters.find(option->keyword);
    if (parameter == parameters.end()) continue;
    if (option->envvar != nullptr) {
      program.environment[option->envvar] = parameter->second;
    } else {
      absl::StrAppend(&service, parameter->first, "=", parameter->second, "\n");
    }
  }
  if (!service.empty()) {
    RETURN_IF_ERROR(WriteFile(program.folder / "service", "[server]\n" + service));
    program.environment["PGSERVICEFILE"] = program.folder / "service";
    program.environment["PGSERVICE"] = "server";
  }
  return absl::OkStatus();
}

absl::StatusOr<ProcessResult> RunPsql(const Server& server, std::string_view script,
                                      std::chrono::milliseconds timeout, std::string_view options) {
  return RunPsqlWith(server, {"-v", "ON_ERROR_STOP=1", "-f", "-"},
                     {.input = script, .timeout = timeout}, options);
}

absl::StatusOr<ProcessResult> RunClient(const std::vector<std::string>& argv,
                                        const ConnectionParameters& parameters,
                                        const ProcessOptions& process) {
  ASSIGN_OR_RETURN(const GuardedFolder folder, CreateRuntimeFolder(FolderUse::kData));
  Program client = {argv, CleanEnvironment(), folder.path()};
  if (const char* libraries = std::getenv("LD_LIBRARY_PATH")) {
    client.environment["LD_LIBRARY_PATH"] = libraries;
  }
  RETURN_IF_ERROR(HandOver(parameters, client));
  return RunProcess(client, process);
}

std::filesystem::path FindIsolationTester() {
  const std::filesystem::path tester = FindTool("psql").value_or("").parent_path() /
                                       "../lib/pgxs/src/test/isolation/isolationtester";
  return tester.is_absolute() && Exists(tester) ? tester : "";
}

absl::StatusOr<ProcessResult> RunPsqlWith(const std::filesystem::path& program,
                                          ConnectionParameters parameters,
                                          const std::vector<std::string>& arguments,
                                          const ProcessOptions& process, std::string_view options) {
  if (program.empty()) {
    return absl::FailedPreconditionError("the program psql is needed, and is not on PATH");
  }
  std::vector<std::string> argv = {program, "-X", "--no-password"};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  if (!options.empty()) absl::StrAppend(&parameters["options"], " ", options);
  return RunClient(argv, parameters, process);
}

}  // namespace pgresidue
