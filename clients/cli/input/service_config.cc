#include "clients/cli/input/service_config.h"

#include <pwd.h>
#include <unistd.h>

#include "clients/cli/input/config_file.h"
#include "clients/cli/input/request.h"

namespace pgresidue::cli {
namespace {

namespace fs = std::filesystem;

fs::path PathIn(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

// Our own variable, or else our folder where the XDG Base Directory specification puts it.
absl::StatusOr<std::string> Folder(const char* ours, const char* xdg, const char* in_home) {
  if (!PathIn(ours).empty()) return Value{PathIn(ours)}.Path().string();
  if (PathIn(xdg).is_absolute()) return (PathIn(xdg) / "pgresidue").string();
  fs::path home = PathIn("HOME");
  if (const passwd* user = home.empty() ? getpwuid(geteuid()) : nullptr) home = user->pw_dir;
  if (home.empty()) return absl::InvalidArgumentError(std::string("set HOME or ") + ours);
  return (fs::absolute(home) / in_home / "pgresidue").string();
}

absl::Status SetLimits(const Arguments& arguments, v1::Limits& limits) {
  ASSIGN_OR_RETURN(const auto runs, arguments.Or("max-runs", "1").Number(1, 256));
  ASSIGN_OR_RETURN(const auto queued, arguments.Or("max-queued", "100").Number(1, 10'000));
  ASSIGN_OR_RETURN(const auto seconds, arguments.Or("max-run-time", "24h").Seconds());
  ASSIGN_OR_RETURN(const auto memory, arguments.Or("max-run-memory", "8GB").Bytes());
  ASSIGN_OR_RETURN(const auto disk, arguments.Or("max-run-disk", "20GB").Bytes());
  ASSIGN_OR_RETURN(const auto keep, arguments.Or("keep-for", "90d").Seconds());
  ASSIGN_OR_RETURN(const auto store, arguments.Or("max-store", "10GB").Bytes());
  limits.set_concurrent_runs(static_cast<int>(runs));
  limits.set_queued_runs(static_cast<int>(queued));
  limits.set_run_seconds(seconds);
  limits.set_run_memory_bytes(memory);
  limits.set_run_disk_bytes(disk);
  limits.set_retention_seconds(keep);
  limits.set_store_bytes(store);
  ASSIGN_OR_RETURN(
      const auto token_queued,
      arguments.Or("token-queued", std::to_string((queued + 1) / 2)).Number(0, 10'000));
  ASSIGN_OR_RETURN(const auto token_watchers, arguments.Or("token-watchers", "100").Number(0, 500));
  const Value* given = arguments.Find("token-store");
  ASSIGN_OR_RETURN(const std::int64_t token_store, given != nullptr ? given->Bytes() : store / 4);
  limits.set_token_queued_runs(static_cast<int>(token_queued));
  limits.set_token_watchers(static_cast<int>(token_watchers));
  limits.set_token_store_bytes(token_store);
  return absl::OkStatus();
}

absl::Status AddNamedTarget(const Value& value, v1::ServiceConfig& config) {
  ASSIGN_OR_RETURN(const auto named, value.Assignment());
  if (config.named_targets().contains(named.first)) return value.Error("the name is used twice");
  const fs::path file = Value{named.second, value.origin, value.folder}.Path();
  Arguments target = {.command = &CommandNamed("verify")};
  RETURN_IF_ERROR(AddConfigFile(file, target));
  ASSIGN_OR_RETURN((*config.mutable_named_targets())[named.first],
                   MakeSubject(target, Host::kThisOne));
  const bool may_hold_password = target.Find("dsn") || target.Find("baseline-dsn");
  if (may_hold_password) config.add_hidden_paths(file.string());
  return absl::OkStatus();
}

absl::Status SetListeners(const Arguments& arguments, v1::ServiceConfig& config) {
  for (const Value& value : arguments.All("listen")) {
    if (!value.text.starts_with("unix:") || value.text == "unix:") {
      config.add_listen(value.text);
    } else {
      config.add_listen("unix:" + Value{value.text.substr(5), "", value.folder}.Path().string());
    }
  }
  if (config.listen().empty()) config.add_listen("unix:" + config.state_dir() + "/socket");
  const Value* certificate = arguments.Find("tls-cert");
  const Value* key = arguments.Find("tls-key");
  if (certificate == nullptr && key == nullptr) return absl::OkStatus();
  if (certificate == nullptr) return key->Error("it needs --tls-cert");
  if (key == nullptr) return certificate->Error("it needs --tls-key");
  config.set_tls_cert(certificate->Path().string());
  config.set_tls_key(key->Path().string());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::ServiceConfig> MakeServiceConfig(const Arguments& arguments) {
  v1::ServiceConfig config;
  if (const Value* folder = arguments.Find("state-dir")) {
    config.set_state_dir(folder->Path().string());
  } else {
    ASSIGN_OR_RETURN(*config.mutable_state_dir(),
                     Folder("PGRESIDUE_STATE_DIR", "XDG_STATE_HOME", ".local/state"));
  }
  ASSIGN_OR_RETURN(*config.mutable_cache_dir(),
                   Folder("PGRESIDUE_CACHE_DIR", "XDG_CACHE_HOME", ".cache"));
  if (arguments.command->name != "serve") return config;

  RETURN_IF_ERROR(SetListeners(arguments, config));
  RETURN_IF_ERROR(SetLimits(arguments, *config.mutable_limits()));
  ASSIGN_OR_RETURN(const double drain, arguments.Or("drain", "60s").Seconds());
  config.set_drain_seconds(drain);
  for (const Value& value : arguments.All("named-target")) {
    RETURN_IF_ERROR(AddNamedTarget(value, config));
  }
  for (const Value& value : arguments.All("allow-refs")) {
    ASSIGN_OR_RETURN(const auto allowed, value.Assignment());
    v1::Setting& added = *config.add_allowed_refs();
    added.set_name(allowed.first);
    added.set_value(allowed.second);
  }
  config.set_http(arguments.Text("http"));
  config.set_http_public(arguments.IsOn("http-public"));
  if (config.http_public() && config.http().empty())
    return arguments.Find("http-public")->Error("it needs --http");
  for (const Value& value : arguments.All("hide")) {
    if (std::error_code ignored; !fs::exists(value.Path(), ignored)) {
      return value.Error(value.Path().string() + ": not found");
    }
    config.add_hidden_paths(value.Path().string());
  }
  return config;
}

}  // namespace pgresidue::cli
