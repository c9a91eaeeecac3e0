#include "server/store/storable.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "report/names.h"

namespace pgresidue {
namespace {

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

void KeepOnlyNames(v1::Finding& finding) {
  v1::Finding brief;
  brief.set_fingerprint(finding.fingerprint());
  *brief.mutable_former_fingerprints() = finding.former_fingerprints();
  brief.set_property(finding.property());
  finding = brief;
}

void RemoveBulk(v1::RunSpec& spec) {
  for (v1::Patch& patch : *spec.mutable_subject()->mutable_patches()) {
    if (patch.has_file()) patch.mutable_file()->clear_content();
  }
  for (v1::File& file : *spec.mutable_subject()->mutable_setup_sql()) file.clear_content();
  if (spec.has_verification()) {
    for (v1::File& file : *spec.mutable_verification()->mutable_sql()) file.clear_content();
  }
  if (spec.verification().has_corpus())
    spec.mutable_verification()->mutable_corpus()->clear_content();
  if (spec.script_replay().has_workload()) {
    v1::Workload& workload = *spec.mutable_script_replay()->mutable_workload();
    for (v1::File& file : *workload.mutable_scripts()) file.clear_content();
    for (v1::File& file : *workload.mutable_included()) file.clear_content();
  }
  if (spec.benchmark().has_script()) spec.mutable_benchmark()->mutable_script()->clear_content();
  if (spec.has_bisection()) KeepOnlyNames(*spec.mutable_bisection()->mutable_finding());
  if (spec.has_finding_replay())
    std::ranges::for_each(*spec.mutable_finding_replay()->mutable_findings(), KeepOnlyNames);
}

}  // namespace

NewRun Storable(v1::Run run) {
  NewRun stored;
  stored.needs_secrets = RemoveSecrets(*run.mutable_spec()->mutable_subject());
  stored.job = run.spec();
  RemoveBulk(*run.mutable_spec());
  if (run.has_target()) HideCredentials(*run.mutable_target()->mutable_source());
  if (run.has_baseline()) HideCredentials(*run.mutable_baseline()->mutable_source());
  run.clear_artifacts();
  run.clear_end_time();
  stored.target = report::TargetForFilters(run);
  stored.run = std::move(run);
  return stored;
}

}  // namespace pgresidue
