#include "clients/cli/input/dsn.h"

#include <libpq-fe.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <map>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "utf8_validity.h"

namespace pgresidue::cli {
namespace {

namespace fs = std::filesystem;
using Parameters = std::map<std::string, std::string>;
using Options = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

constexpr std::size_t kMaxFileBytes = 1 << 20;
constexpr const char* kInvalid = "pgresidue-stops-here";

bool IsUri(std::string_view dsn) {
  return dsn.starts_with("postgresql://") || dsn.starts_with("postgres://");
}

// libpq quotes the part that it stumbled over, which may be a piece of a password.
absl::Status Refusal(std::string_view message, std::string_view dsn) {
  message = absl::StripAsciiWhitespace(message);
  if (!absl::StrContainsIgnoreCase(dsn, "pass") && !absl::StrContains(dsn, '@')) {
    return absl::InvalidArgumentError(message);
  }
  if (message.starts_with("missing \"=\"")) {
    return absl::InvalidArgumentError("a word lacks its \"=\"; a value with spaces needs quotes");
  }
  const std::size_t quote = message.find('"');
  return absl::InvalidArgumentError(
      absl::StrCat(message.substr(0, quote), quote == std::string_view::npos ? "" : "(not shown)"));
}

// libpq has no call that only resolves. But it fills in every parameter and reads the password
// file before it checks the keyword `sacrifice`, and an invalid value there keeps it from going on
// to connect. The result lacks that keyword, and those that have their default value.
absl::StatusOr<Parameters> ResolveWithout(const char* sacrifice, const std::string& dsn) {
  const std::array<const char*, 3> keywords = {"dbname", sacrifice, nullptr};
  const std::array<const char*, 3> values = {dsn.c_str(), kInvalid, nullptr};
  const std::unique_ptr<PGconn, decltype(&PQfinish)> connection(
      PQconnectStartParams(keywords.data(), values.data(), /*expand_dbname=*/1), PQfinish);
  const std::string_view message = PQerrorMessage(connection.get());
  if (!absl::StrContains(message, kInvalid)) return Refusal(message, dsn);
  Parameters parameters;
  const Options options(PQconninfo(connection.get()), PQconninfoFree);
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    const std::string value = option->val == nullptr ? "" : option->val;
    if (value.empty() || value == kInvalid) continue;
    if (option->compiled == nullptr || value != option->compiled)
      parameters[option->keyword] = value;
  }
  if (const char* password = PQpass(connection.get()); *password != '\0') {
    parameters["password"] = password;
  }
  return parameters;
}

std::string Take(Parameters& parameters, const std::string& keyword) {
  const auto node = parameters.extract(keyword);
  return node ? node.mapped() : "";
}

// An unescaped "@" or "/" in a URI's password moves a piece of it into the host, port or database.
absl::Status CheckShape(const std::string& dsn, Parameters parameters) {
  const std::string host = Take(parameters, "host");
  const bool bad_port =
      Take(parameters, "port").find_first_not_of("0123456789, ") != std::string::npos;
  const std::string database = Take(parameters, "dbname");
  if (IsUri(dsn) && absl::StrContains(dsn, '@') &&
      (bad_port || host.find('@', 1) != std::string::npos ||
       (absl::StrContains(database, '@') && absl::StrContains(dsn, database)))) {
    return absl::InvalidArgumentError(
        "the URI is ambiguous: in a password or a name, write @ as %40 and / as %2F");
  }
  if (bad_port) return absl::InvalidArgumentError("the port is not a number");
  if (!IsUri(dsn) && database == dsn &&
      (absl::StrContains(dsn, "://") || absl::StrContains(dsn, '@'))) {
    return absl::InvalidArgumentError("a URI must start with postgresql:// or postgres://");
  }
  return absl::OkStatus();
}

fs::path DefaultFile(const char* name) {
  const char* home = std::getenv("HOME");
  const passwd* user = getpwuid(geteuid());
  if (home == nullptr || *home == '\0') home = user != nullptr ? user->pw_dir : "/nonexistent";
  return fs::path(home) / ".postgresql" / name;
}

absl::Status CheckKeyIsPrivate(const fs::path& key) {
  struct stat status = {};
  if (stat(key.c_str(), &status) != 0) return absl::OkStatus();  // Reading it says why.
  const mode_t forbidden = status.st_uid == 0 ? S_IWGRP | S_IXGRP | S_IRWXO : S_IRWXG | S_IRWXO;
  if ((status.st_mode & forbidden) == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the private key ", key.string(), " is open to group or world; it must be u=rw (0600)"));
}

// As in libpq, a file that does not exist is not used, unless the connection needs it.
absl::Status MoveFilesToSecrets(Parameters& parameters, Parameters& secrets) {
  const std::string mode = parameters.contains("sslmode") ? parameters["sslmode"] : "";
  for (const auto& [keyword, default_name] :
       {std::pair("sslrootcert", "root.crt"), std::pair("sslcrl", "root.crl"),
        std::pair("sslcert", "postgresql.crt"), std::pair("sslkey", "postgresql.key")}) {
    const std::string_view name = keyword;
    fs::path file = Take(parameters, keyword);
    if (name == "sslrootcert" && file == "system") {
      parameters[keyword] = file;
      continue;
    }
    if (file.empty()) file = DefaultFile(default_name);
    if (mode == "disable" || (name == "sslkey" && !secrets.contains("sslcert"))) continue;
    const bool needed = name == "sslkey" || (name == "sslrootcert" && mode.starts_with("verify"));
    if (std::error_code ignored; !needed && !fs::exists(file, ignored)) continue;
    if (name == "sslkey") RETURN_IF_ERROR(CheckKeyIsPrivate(file));
    const absl::StatusOr<std::string> content = ReadFile(file, kMaxFileBytes);
    if (!content.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(name, ": ", content.status().message()));
    }
    secrets[keyword] = *content;
  }
  return absl::OkStatus();
}

// Our libpq looks for a socket in /tmp, and most distributions' servers put it elsewhere.
void FindLocalSocket(Parameters& parameters) {
  if (parameters.contains("host") || parameters.contains("hostaddr")) return;
  const std::string port = parameters.contains("port") ? parameters["port"] : "5432";
  for (const char* folder : {"/tmp", "/var/run/postgresql"}) {
    if (std::error_code ignored; fs::is_socket(fs::path(folder) / (".s.PGSQL." + port), ignored)) {
      parameters["host"] = folder;
      return;
    }
  }
}

}  // namespace

absl::StatusOr<v1::Connection> ResolveDsn(const std::string& dsn) {
  ASSIGN_OR_RETURN(Parameters parameters, ResolveWithout("load_balance_hosts", dsn));
  // A second pass repeats libpq's warnings, so it is made only if it can add something.
  if (std::getenv("PGLOADBALANCEHOSTS") != nullptr || parameters.contains("service") ||
      absl::StrContains(dsn, "load_balance_hosts")) {
    ASSIGN_OR_RETURN(Parameters rest, ResolveWithout("target_session_attrs", dsn));
    parameters.merge(rest);
  }
  RETURN_IF_ERROR(CheckShape(dsn, parameters));

  Parameters secrets;
  for (const char* keyword : {"password", "sslpassword"}) {
    if (parameters.contains(keyword)) secrets[keyword] = Take(parameters, keyword);
  }
  RETURN_IF_ERROR(MoveFilesToSecrets(parameters, secrets));
  for (const char* keyword : {"service", "passfile", "sslkeylogfile"}) parameters.erase(keyword);
  for (const char* keyword :
       {"sslcrldir", "oauth_client_secret", "scram_client_key", "scram_server_key"}) {
    if (parameters.contains(keyword)) {
      return absl::InvalidArgumentError(absl::StrCat(keyword, " is not supported"));
    }
  }
  FindLocalSocket(parameters);

  for (const Parameters* group : {&parameters, &secrets}) {
    for (const auto& [keyword, value] : *group) {
      if (utf8_range::IsStructurallyValid(value)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(keyword, " must be UTF-8 text; for a certificate or key, that means PEM"));
    }
  }
  v1::Connection connection;
  connection.mutable_parameters()->insert(parameters.begin(), parameters.end());
  connection.mutable_secrets()->insert(secrets.begin(), secrets.end());
  return connection;
}

}  // namespace pgresidue::cli
