#include "verifier/postgres/psql.h"

#include <libpq-fe.h>
#include <poll.h>

#include <cstdlib>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/stop.h"
#include "verifier/postgres/install.h"
#include "verifier/postgres/tools.h"

namespace pgresidue {
namespace {

using std::chrono::steady_clock;

absl::Status Await(PGconn* connection, short events, steady_clock::time_point deadline) {
  pollfd socket = {.fd = PQsocket(connection), .events = events};
  while (poll(&socket, 1, 50) <= 0) {
    if (StopRequested()) return absl::CancelledError("stopped");
    if (steady_clock::now() > deadline) return absl::UnavailableError("the server does not answer");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ProcessResult> RunPsql(const Server& server, std::string_view script,
                                      std::chrono::milliseconds timeout, std::string_view options) {
  return RunPsqlWith(server, {"-v", "ON_ERROR_STOP=1", "-f", "-"},
                     {.input = script, .timeout = timeout}, options);
}

absl::StatusOr<ProcessResult> RunPsqlWith(const std::filesystem::path& program,
                                          ConnectionParameters parameters,
                                          const std::vector<std::string>& arguments,
                                          const ProcessOptions& process, std::string_view options) {
  if (program.empty()) {
    return absl::FailedPreconditionError("the program psql is needed, and is not on PATH");
  }
  ASSIGN_OR_RETURN(const GuardedFolder folder, CreateRuntimeFolder(FolderUse::kData));
  Program psql = {{program, "-X", "--no-password"}, CleanEnvironment(), folder.path()};
  psql.argv.insert(psql.argv.end(), arguments.begin(), arguments.end());
  psql.environment["HOME"] = folder.path();
  if (const char* libraries = std::getenv("LD_LIBRARY_PATH")) {
    psql.environment["LD_LIBRARY_PATH"] = libraries;
  }

  // Variables also apply after \connect, and an older psql ignores those that it does not know.
  // The few parameters that have none go in a service file.
  if (!options.empty()) absl::StrAppend(&parameters["options"], " ", options);
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> known(
      PQconninfoParse("", nullptr), PQconninfoFree);
  std::string service;
  for (const PQconninfoOption* option = known.get(); option->keyword != nullptr; ++option) {
    const auto parameter = parameters.find(option->keyword);
    if (parameter == parameters.end()) continue;
    if (option->envvar != nullptr) {
      psql.environment[option->envvar] = parameter->second;
    } else {
      absl::StrAppend(&service, parameter->first, "=", parameter->second, "\n");
    }
  }
  if (!service.empty()) {
    RETURN_IF_ERROR(WriteFile(folder.path() / "service", "[server]\n" + service));
    psql.environment["PGSERVICEFILE"] = folder.path() / "service";
    psql.environment["PGSERVICE"] = "server";
  }
  return RunProcess(psql, process);
}

absl::Status ExecuteSql(const ConnectionParameters& parameters, const std::string& sql) {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  int connect_seconds = 0;
  for (const auto& [keyword, value] : parameters) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
    if (keyword == "connect_timeout") connect_seconds = LeadingNumber(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  const std::unique_ptr<PGconn, decltype(&PQfinish)> owner(
      PQconnectStartParams(keywords.data(), values.data(), 0), PQfinish);
  PGconn* connection = owner.get();
  const auto lost = [&] {
    return absl::UnavailableError(LastLines(PQerrorMessage(connection), 8));
  };
  PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);

  auto deadline =
      steady_clock::now() + std::chrono::seconds(connect_seconds > 0 ? connect_seconds : 30);
  for (auto state = PGRES_POLLING_WRITING; state != PGRES_POLLING_OK;
       state = PQconnectPoll(connection)) {
    if (PQstatus(connection) == CONNECTION_BAD) return lost();
    RETURN_IF_ERROR(Await(connection, state == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline));
  }
  if (sql.empty()) return absl::OkStatus();

  deadline = steady_clock::now() + std::chrono::seconds(60);
  if (PQsendQuery(connection, sql.c_str()) == 0) return lost();
  absl::Status status;
  while (true) {
    while (PQisBusy(connection) != 0) {
      RETURN_IF_ERROR(Await(connection, POLLIN, deadline));
      if (PQconsumeInput(connection) == 0) return lost();
    }
    PGresult* result = PQgetResult(connection);
    if (result == nullptr) return status;
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
      status.Update(absl::InvalidArgumentError(LastLines(PQresultErrorMessage(result), 8)));
    }
    PQclear(result);
  }
}

std::string SqlLiteral(std::string_view text) {
  return absl::StrCat("E'", absl::StrReplaceAll(text, {{"'", "''"}, {"\\", "\\\\"}}), "'");
}

}  // namespace pgresidue
