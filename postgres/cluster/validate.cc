// ValidateSubject, which provision.h declares.

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "postgres/client/attached.h"
#include "postgres/cluster/provision.h"
#include "postgres/source/source.h"

namespace pgresidue {
namespace {

constexpr int kMaxItems = 256;
constexpr std::size_t kMaxTextBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxFileBytes = std::size_t{64} << 20;

absl::Status Require(bool condition, std::string_view field, std::string_view problem) {
  if (condition) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("subject.", field, ": ", problem));
}

absl::Status ValidateText(std::string_view text, std::string_view field) {
  RETURN_IF_ERROR(Require(text.size() <= kMaxTextBytes, field, "longer than the limit of 64 KB"));
  return Require(!absl::StrContains(text, '\0'), field, "holds a zero byte");
}

absl::Status ValidatePath(std::string_view path, std::string_view field) {
  RETURN_IF_ERROR(ValidateText(path, field));
  return Require(path.starts_with('/'), field,
                 absl::StrCat("\"", path, "\" is not an absolute path"));
}

absl::Status ValidateLocation(std::string_view source, std::string_view field) {
  RETURN_IF_ERROR(ValidateText(source, field));
  const bool is_url = absl::StrContains(source, ':') && !source.starts_with('-');
  return Require(source.starts_with('/') || is_url, field,
                 absl::StrCat("\"", source.substr(0, source.find(':')),
                              "\" is not a major version, an absolute path or a git URL"));
}

absl::Status ValidateServer(const v1::ServerSpec& spec, std::string_view field) {
  if (spec.has_install()) return ValidatePath(spec.install(), field);
  if (spec.has_dsn()) {
    const absl::Status status =
        ValidateConnection({spec.dsn().parameters().begin(), spec.dsn().parameters().end()},
                           {spec.dsn().secrets().begin(), spec.dsn().secrets().end()});
    return Require(status.ok(), field, status.message());
  }
  if (!spec.has_source()) return absl::OkStatus();
  if (MajorVersion(spec.source()) == 0) return ValidateLocation(spec.source(), field);
  return Require(MajorVersion(spec.source()) >= 10, field, "PostgreSQL 10 or later is needed");
}

absl::Status ValidateSetting(const v1::Setting& setting, std::string_view field) {
  RETURN_IF_ERROR(ValidateText(setting.name(), field));
  RETURN_IF_ERROR(ValidateText(setting.value(), field));
  const std::string name = absl::AsciiStrToLower(setting.name());
  const bool is_name = !name.empty() && std::ranges::all_of(name, [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_' || letter == '.' || letter == '$';
  });
  RETURN_IF_ERROR(
      Require(is_name, field, absl::StrCat("\"", setting.name(), "\" is not a setting's name")));
  static const std::set<std::string_view> kOurs = {"config_file",
                                                   "data_directory",
                                                   "external_pid_file",
                                                   "hba_file",
                                                   "include",
                                                   "include_dir",
                                                   "include_if_exists",
                                                   "listen_addresses",
                                                   "log_destination",
                                                   "logging_collector",
                                                   "port",
                                                   "unix_socket_directories"};
  return Require(!kOurs.contains(name), field,
                 name + " cannot be set: a private cluster's files, socket and log are fixed");
}

absl::Status ValidateLists(const v1::Subject& subject) {
  for (const auto& [field, size] : {std::pair("patches", subject.patches_size()),
                                    std::pair("target_settings", subject.target_settings_size()),
                                    std::pair("shared_settings", subject.shared_settings_size()),
                                    std::pair("configure_args", subject.configure_args_size()),
                                    std::pair("initdb_args", subject.initdb_args_size()),
                                    std::pair("setup_sql", subject.setup_sql_size()),
                                    std::pair("session_sql", subject.session_sql_size()),
                                    std::pair("extensions", subject.extensions_size())}) {
    RETURN_IF_ERROR(Require(size <= kMaxItems, field, "more than the limit of 256"));
  }
  for (const v1::Patch& patch : subject.patches()) {
    RETURN_IF_ERROR(patch.has_file() ? Require(patch.file().content().size() <= kMaxFileBytes,
                                               "patches", "longer than the limit of 64 MB")
                                     : ValidatePath(patch.path(), "patches"));
  }
  for (const v1::File& file : subject.setup_sql()) {
    RETURN_IF_ERROR(Require(file.content().size() <= kMaxFileBytes, "setup_sql",
                            "longer than the limit of 64 MB"));
  }
  for (const auto& setting : subject.target_settings()) {
    RETURN_IF_ERROR(ValidateSetting(setting, "target_settings"));
  }
  for (const auto& setting : subject.shared_settings()) {
    RETURN_IF_ERROR(ValidateSetting(setting, "shared_settings"));
  }
  for (const std::string& argument : subject.configure_args()) {
    RETURN_IF_ERROR(ValidateText(argument, "configure_args"));
    const std::string_view name = std::string_view(argument).substr(0, argument.find('='));
    RETURN_IF_ERROR(Require(
        !name.starts_with("--") || !(name.ends_with("dir") || name.ends_with("prefix") ||
                                     name == "--disable-depend" || name == "--disable-rpath"),
        "configure_args", absl::StrCat(name, " cannot be given: the cache lays builds out")));
  }
  for (const std::string& argument : subject.initdb_args()) {
    RETURN_IF_ERROR(ValidateText(argument, "initdb_args"));
    for (const char* option : {"-D", "--pgdata", "-X", "--waldir", "-U", "--username"}) {
      RETURN_IF_ERROR(
          Require(!argument.starts_with(option), "initdb_args",
                  absl::StrCat(
                      option, " cannot be given: a private cluster's folders and user are fixed")));
    }
  }
  for (const std::string& sql : subject.session_sql()) {
    RETURN_IF_ERROR(ValidateText(sql, "session_sql"));
  }
  for (const std::string& extension : subject.extensions()) {
    RETURN_IF_ERROR(ValidateLocation(extension, "extensions"));
  }
  RETURN_IF_ERROR(ValidateText(subject.base_ref(), "base_ref"));
  return ValidateText(subject.table_am(), "table_am");
}

}  // namespace

absl::Status ValidateSubject(const v1::Subject& subject) {
  const v1::ServerSpec& target = subject.target();
  RETURN_IF_ERROR(ValidateServer(target, "target"));
  RETURN_IF_ERROR(ValidateServer(subject.baseline(), "baseline"));
  RETURN_IF_ERROR(ValidateLists(subject));

  const bool is_built = !target.has_install() && !target.has_dsn();
  const bool is_version = is_built && (!target.has_source() || MajorVersion(target.source()) != 0);
  const bool has_patches = !subject.patches().empty();
  RETURN_IF_ERROR(Require(is_built || !has_patches, "patches",
                          "a server that is already built cannot be patched"));
  RETURN_IF_ERROR(
      Require(!subject.no_patch() || !has_patches, "no_patch", "contradicts the patches given"));
  RETURN_IF_ERROR(
      Require(!subject.seeded_faults() || (is_built && !has_patches && !subject.no_patch()),
              "seeded_faults", "needs a source, and no patch but our own"));
  RETURN_IF_ERROR(Require(!subject.gate() || (is_built && !subject.no_patch()), "gate",
                          "needs a source to patch"));
  if (!subject.base_ref().empty()) {
    RETURN_IF_ERROR(Require(is_built && !is_version, "base_ref", "needs a git source as target"));
    RETURN_IF_ERROR(Require(subject.baseline().kind_case() == v1::ServerSpec::KIND_NOT_SET,
                            "base_ref", "contradicts the baseline given"));
    RETURN_IF_ERROR(Require(!subject.base_ref().starts_with('-'), "base_ref", "is not a git ref"));
  }
  RETURN_IF_ERROR(
      Require(subject.configure_args().empty() || is_built || subject.baseline().has_source(),
              "configure_args", "no server is built from source"));
  RETURN_IF_ERROR(Require(!subject.sanitize() || is_built, "sanitize",
                          "needs a target that is built from source"));
  if (target.has_dsn()) {
    RETURN_IF_ERROR(Require(subject.target_settings().empty(), "target_settings",
                            "a running server is not reconfigured; use session SQL to SET them"));
  }
  if (target.has_dsn() || subject.baseline().has_dsn()) {
    for (const auto& [field, is_empty] :
         {std::pair("shared_settings", subject.shared_settings().empty()),
          std::pair("initdb_args", subject.initdb_args().empty()),
          std::pair("setup_sql", subject.setup_sql().empty()),
          std::pair("extensions", subject.extensions().empty())}) {
      RETURN_IF_ERROR(Require(is_empty, field,
                              "applies to both sides, and a running server is not reconfigured"));
    }
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
