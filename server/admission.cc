#include "server/admission.h"

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/sha256.h"
#include "verifier/job.h"

namespace pgresidue {
namespace {

constexpr std::size_t kMaxNameBytes = 63;
constexpr std::size_t kMaxLabels = 32;
constexpr std::size_t kMaxLabelValueBytes = 255;
constexpr std::size_t kMaxRequestIdBytes = 128;

std::string RoleName(v1::Role role) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Role_Name(role), "ROLE_"));
}

// The field by which a request for a named target would bring its own SQL, settings or arguments.
// Jobs are listed by what is harmless, so that a new kind is refused until it is added here.
std::string_view FieldWithOwnCode(const v1::RunSpec& spec) {
  switch (spec.job_case()) {
    case v1::RunSpec::JOB_NOT_SET:
    case v1::RunSpec::kCleanup:
      return "";
    case v1::RunSpec::kVerification:
      return spec.verification().vary().empty() ? "" : "run.spec.verification.vary";
    case v1::RunSpec::kRegression:
      return spec.regression().tests().empty() ? "" : "run.spec.regression.tests";
    case v1::RunSpec::kBenchmark:
      if (!spec.benchmark().data_dir().empty()) return "run.spec.benchmark.data_dir";
      return spec.benchmark().variants().empty() ? "" : "run.spec.benchmark.variants";
    default:
      return "this kind of run.spec.job";
  }
}

absl::StatusOr<v1::RunSpec> AuthorizedSpec(const Caller& caller, const v1::Run& run,
                                           const v1::ServiceConfig& config) {
  v1::RunSpec spec = run.spec();
  if (run.named_target().empty()) {
    RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, "a run without run.named_target"));
    return spec;
  }
  if (spec.subject().ByteSizeLong() != 0) {
    RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, "run.spec.subject"));
    return absl::InvalidArgumentError("run.spec.subject: a named target cannot be changed");
  }
  if (const std::string_view field = FieldWithOwnCode(spec); !field.empty()) {
    RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, field));
  }
  const auto named = config.named_targets().find(run.named_target());
  if (named == config.named_targets().end()) {
    RETURN_IF_ERROR(CheckName("run.named_target", run.named_target()));
    std::vector<std::string> names;
    for (const auto& [name, subject] : config.named_targets()) names.push_back(name);
    std::ranges::sort(names);
    return absl::NotFoundError(absl::StrCat("run.named_target: there is no '", run.named_target(),
                                            "'; the service has ",
                                            names.empty() ? "none" : absl::StrJoin(names, ", ")));
  }
  *spec.mutable_subject() = named->second;
  return spec;
}

absl::Status CheckParameters(std::string_view field, const v1::ServerSpec& server) {
  for (const auto& [keyword, value] : server.dsn().parameters()) {
    const bool is_secret = absl::StrContains(keyword, "password") ||
                           absl::StrContains(keyword, "secret") || keyword.starts_with("scram_");
    const bool is_conninfo =
        keyword == "dbname" && (absl::StrContains(value, "://") || absl::StrContains(value, '='));
    if (is_secret || is_conninfo) {
      return absl::InvalidArgumentError(absl::StrCat(
          "run.spec.subject.", field, ".dsn.parameters: '", keyword, "' ",
          is_secret ? "belongs in secrets" : "must be a name, not a connection string"));
    }
  }
  return absl::OkStatus();
}

// In a URL other than ssh's, even a user name alone may be a token.
void HideCredentials(std::string& url) {
  const std::size_t scheme = url.find("://");
  if (scheme == std::string::npos) return;
  const std::size_t start = scheme + 3;
  const std::string_view rest = std::string_view(url).substr(start);
  std::string_view authority = rest.substr(0, rest.find('/'));
  // What follows a colon and is no port is a password, perhaps with a slash in it.
  const std::size_t colon = authority.find(':');
  if (colon != std::string_view::npos && !absl::StrContains(authority, '@') &&
      authority[0] != '[' &&
      !std::ranges::all_of(authority.substr(colon + 1), absl::ascii_isdigit)) {
    authority = rest;
  }
  const std::size_t at = authority.rfind('@');
  if (at == std::string_view::npos) return;
  if (url.starts_with("ssh://") && !absl::StrContains(authority.substr(0, at), ':')) return;
  url.replace(start, at, "***");
}

void RemoveSecrets(v1::ServerSpec& server) {
  if (server.has_dsn()) server.mutable_dsn()->clear_secrets();
  if (server.has_source()) HideCredentials(*server.mutable_source());
}

// Returns whether there were any.
bool RemoveSecrets(v1::Subject& subject) {
  const std::string before = subject.SerializeAsString();
  if (subject.has_target()) RemoveSecrets(*subject.mutable_target());
  if (subject.has_baseline()) RemoveSecrets(*subject.mutable_baseline());
  for (std::string& extension : *subject.mutable_extensions()) HideCredentials(extension);
  return subject.SerializeAsString() != before;
}

void RemoveBulk(v1::RunSpec& spec) {
  for (v1::Patch& patch : *spec.mutable_subject()->mutable_patches()) {
    if (patch.has_file()) patch.mutable_file()->clear_content();
  }
  for (v1::File& file : *spec.mutable_subject()->mutable_setup_sql()) file.clear_content();
  if (spec.has_script_replay()) spec.mutable_script_replay()->mutable_script()->clear_content();
  if (!spec.has_finding_replay()) return;
  for (v1::Finding& finding : *spec.mutable_finding_replay()->mutable_findings()) {
    v1::Finding brief;
    brief.set_fingerprint(finding.fingerprint());
    *brief.mutable_former_fingerprints() = finding.former_fingerprints();
    brief.set_property(finding.property());
    finding = brief;
  }
}

std::string TargetForFilters(const v1::Run& run) {
  const v1::ServerSpec& target = run.spec().subject().target();
  if (!run.named_target().empty()) return run.named_target();
  if (target.has_install()) return target.install();
  if (target.has_source()) return target.source();
  if (!target.has_dsn()) return "18";
  const auto host = target.dsn().parameters().find("host");
  return host == target.dsn().parameters().end() ? "localhost" : host->second;
}

}  // namespace

absl::Status Require(const Caller& caller, v1::Role role, std::string_view action) {
  if (caller.role >= role) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(action, " needs the role ", RoleName(role),
                                                  ", and the token '", caller.name, "' has ",
                                                  RoleName(caller.role)));
}

absl::Status CheckName(std::string_view field, std::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-./", c);
  };
  if (!name.empty() && name.size() <= kMaxNameBytes && std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat(field, ": a name must be 1 to ", kMaxNameBytes, " letters, digits and _-./"));
}

absl::Status CheckRequestId(std::string_view id) {
  if (id.size() <= kMaxRequestIdBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("request_id: longer than ", kMaxRequestIdBytes, " bytes"));
}

absl::Status CheckLabels(std::string_view field,
                         const google::protobuf::Map<std::string, std::string>& labels) {
  if (labels.size() > kMaxLabels) {
    return absl::InvalidArgumentError(absl::StrCat(field, ": more than ", kMaxLabels));
  }
  for (const auto& [key, value] : labels) {
    RETURN_IF_ERROR(CheckName(field, key));
    if (value.size() > kMaxLabelValueBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat(field, ": '", key, "' is longer than ", kMaxLabelValueBytes, " bytes"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Admitted> Admit(const Caller& caller, const v1::CreateRunRequest& request,
                               const v1::ServiceConfig& config) {
  const v1::Run& asked = request.run();
  RETURN_IF_ERROR(Require(caller, v1::ROLE_RUNNER, "creating a run"));
  ASSIGN_OR_RETURN(v1::RunSpec spec, AuthorizedSpec(caller, asked, config));
  // A field that this release does not know could hold anything, and ignoring it could turn a
  // stricter request into a pass.
  const std::size_t size = spec.ByteSizeLong();
  spec.DiscardUnknownFields();
  if (spec.ByteSizeLong() != size) {
    return absl::InvalidArgumentError("run.spec: it has a field that this service is too old for");
  }
  RETURN_IF_ERROR(CheckRequestId(request.request_id()));
  RETURN_IF_ERROR(CheckLabels("run.labels", asked.labels()));
  RETURN_IF_ERROR(CheckParameters("target", spec.subject().target()));
  RETURN_IF_ERROR(CheckParameters("baseline", spec.subject().baseline()));
  if (spec.job_case() == v1::RunSpec::JOB_NOT_SET) spec.mutable_verification();
  if (spec.has_verification() && !spec.verification().has_seed()) {
    spec.mutable_verification()->set_seed(std::random_device()());
  }
  RETURN_IF_ERROR(ValidateJob(spec));
  const double time_limit = config.limits().run_seconds();
  if (time_limit > 0 && spec.verification().duration_seconds() >= time_limit) {
    return absl::InvalidArgumentError(
        absl::StrCat("run.spec.verification.duration_seconds: it must be under the service's "
                     "limit for a run, ",
                     time_limit));
  }

  Admitted admitted;
  admitted.with_secrets = spec;
  NewRun& stored = admitted.run;
  stored.needs_secrets = RemoveSecrets(*spec.mutable_subject());
  stored.job = spec;
  for (const v1::File& file : spec.subject().setup_sql()) {
    stored.run.set_setup_sha256(Sha256(stored.run.setup_sha256() + file.content()));
  }
  RemoveBulk(spec);
  stored.run.set_seed(spec.verification().seed());
  *stored.run.mutable_spec() = std::move(spec);
  stored.run.set_named_target(asked.named_target());
  *stored.run.mutable_labels() = asked.labels();
  stored.run.set_exclusive(asked.exclusive() || asked.spec().has_benchmark());
  stored.run.set_creator(caller.name);
  stored.target = TargetForFilters(stored.run);
  if (!request.request_id().empty()) {
    stored.request_key = absl::StrCat(caller.name, ":", request.request_id());
  }
  return admitted;
}

absl::StatusOr<NewRun> AdmitEnded(const Caller& caller, v1::Run run) {
  RETURN_IF_ERROR(CheckParameters("target", run.spec().subject().target()));
  RETURN_IF_ERROR(CheckParameters("baseline", run.spec().subject().baseline()));
  RemoveSecrets(*run.mutable_spec()->mutable_subject());
  RemoveBulk(*run.mutable_spec());
  if (run.has_target()) HideCredentials(*run.mutable_target()->mutable_source());
  if (run.has_baseline()) HideCredentials(*run.mutable_baseline()->mutable_source());
  run.clear_artifacts();
  run.clear_end_time();
  run.set_creator(caller.name);
  NewRun stored;
  stored.target = TargetForFilters(run);
  stored.run = std::move(run);
  return stored;
}

}  // namespace pgresidue
