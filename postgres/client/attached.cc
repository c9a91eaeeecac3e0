#include "postgres/client/attached.h"

#include <libpq-fe.h>
#include <sys/stat.h>

#include <array>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/stop.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// Parameters that name a file, for which libpq falls back on the home folder.
constexpr std::array kFileKeywords = {"passfile", "sslcert", "sslkey", "sslrootcert", "sslcrl"};

class AttachedServer final : public Server {
 public:
  AttachedServer(ConnectionParameters parameters, GuardedFolder files)
      : parameters_(std::move(parameters)), files_(std::move(files)) {}

  ConnectionParameters parameters() const override { return parameters_; }
  bool is_private() const override { return false; }
  fs::path psql() const override { return FindTool("psql").value_or(""); }
  std::string TakeLog() override { return ""; }

  absl::Status Renew() override {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    absl::Status status = Greet();
    while (absl::IsUnavailable(status) && std::chrono::steady_clock::now() < deadline) {
      if (StopRequested()) return absl::CancelledError("stopped");
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      status = Greet();
    }
    return status;
  }

  absl::Status Greet() const {
    absl::Status status = ExecuteSql(parameters_, "");
    if (!absl::IsUnavailable(status)) return status;
    return absl::UnavailableError(
        absl::StrCat("cannot connect to ", DescribeConnection(parameters_), ": ",
                     absl::StrReplaceAll(status.message(), {{(files_.path() / "").string(), ""}})));
  }

 private:
  const ConnectionParameters parameters_;
  const GuardedFolder files_;
};

}  // namespace

absl::Status ValidateConnection(const ConnectionParameters& parameters,
                                const ConnectionParameters& secrets) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> known(
      PQconninfoParse("", nullptr), PQconninfoFree);
  for (const ConnectionParameters* group : {&parameters, &secrets}) {
    for (const auto& [keyword, value] : *group) {
      const PQconninfoOption* option = known.get();
      while (option->keyword != nullptr && keyword != option->keyword) ++option;
      const char* problem = nullptr;
      if (option->keyword == nullptr) {
        problem = "is not one of libpq's";
      } else if (keyword == "service") {
        problem = "must be resolved by the client";
      } else if (keyword == "sslkeylogfile" || keyword == "sslcrldir") {
        problem = "is not supported, since it names a place on the service's host";
      } else if (group == &parameters && *option->dispchar == '*') {
        problem = "belongs among the secrets";
      } else if (value.size() > std::size_t{1} << 20) {
        problem = "is longer than the limit of 1 MB";
      } else if (option->envvar == nullptr && absl::StrContains(value, '\n')) {
        problem = "holds a line break";
      }
      if (problem != nullptr) {
        return absl::InvalidArgumentError(
            absl::StrCat("the connection parameter \"", keyword, "\" ", problem));
      }
    }
  }
  return absl::OkStatus();
}

std::string DescribeConnection(const ConnectionParameters& parameters) {
  std::string text;
  for (const char* keyword : {"host", "hostaddr", "port", "dbname", "user"}) {
    if (const auto found = parameters.find(keyword); found != parameters.end()) {
      absl::StrAppend(&text, text.empty() ? "" : " ", keyword, "=", found->second);
    }
  }
  return text.empty() ? "libpq's default server" : text;
}

absl::StatusOr<std::unique_ptr<Server>> Attach(const ConnectionParameters& parameters,
                                               const ConnectionParameters& secrets) {
  ASSIGN_OR_RETURN(GuardedFolder files, CreateRuntimeFolder(FolderUse::kData));
  ConnectionParameters resolved = secrets;
  resolved.insert(parameters.begin(), parameters.end());
  for (const std::string_view name : kFileKeywords) {
    const std::string keyword(name);
    if (keyword == "sslrootcert" && resolved[keyword] == "system") continue;
    const fs::path file = files.path() / keyword;
    resolved[keyword] = file;
    if (const auto content = secrets.find(keyword); content != secrets.end()) {
      RETURN_IF_ERROR(WriteFile(file, content->second));
      chmod(file.c_str(), 0600);
    }
  }
  // Kerberos would use this process's ticket.
  resolved.try_emplace("gssencmode", "disable");
  resolved.try_emplace("require_auth", "!gss,!sspi");
  auto server = std::make_unique<AttachedServer>(std::move(resolved), std::move(files));
  RETURN_IF_ERROR(server->Greet());
  return server;
}

}  // namespace pgresidue
