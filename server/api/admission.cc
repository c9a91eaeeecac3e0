#include "server/api/admission.h"

#include <fnmatch.h>

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/sha256.h"
#include "base/text.h"
#include "google/protobuf/reflection.h"
#include "jobs/job.h"
#include "re2/re2.h"
#include "report/saved_findings.h"
#include "server/scheduler/execution.h"
#include "server/store/storable.h"
#include "server/worker/inputs.h"

namespace pgresidue {
namespace {

constexpr std::size_t kMaxNameBytes = 63;
constexpr std::size_t kMaxLabels = 32;
constexpr std::size_t kMaxLabelValueBytes = 255;
constexpr std::size_t kMaxRequestIdBytes = 128;
constexpr std::size_t kMaxTextBytes = 64 << 10;
constexpr std::size_t kMaxSpecBytes = 2 << 20;

std::string RoleName(v1::Role role) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Role_Name(role), "ROLE_"));
}

// Makes the named target's source that ref of its repository.
absl::Status ChooseRef(const Caller& caller, const v1::Run& run, const v1::ServiceConfig& config,
                       v1::Subject& subject) {
  // git would work out another commit from anything more.
  if (!RE2::FullMatch(run.ref(), R"(\w[\w.+/-]{0,199})") || absl::StrContains(run.ref(), "..")) {
    return absl::InvalidArgumentError("run.ref: a ref must be 1 to 200 letters, digits and _.+/-");
  }
  std::vector<std::string> patterns;
  for (const v1::Setting& allowed : config.allowed_refs()) {
    if (allowed.name() == run.named_target()) patterns.push_back(allowed.value());
  }
  if (caller.role < v1::ROLE_ADMIN && std::ranges::none_of(
                                          patterns,
                                          [&](const std::string& pattern) {
                                            return fnmatch(pattern.c_str(), run.ref().c_str(), 0) ==
                                                   0;
                                          })) {
    return absl::PermissionDeniedError(
        absl::StrCat("run.ref: for '", run.named_target(), "' the operator allows ",
                     patterns.empty() ? "no other ref; see `serve --allow-refs`"
                                      : absl::StrJoin(patterns, ", ")));
  }
  const std::string source = subject.target().source();
  if (source.find_first_of(":/") == std::string::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("run.ref: the target '", run.named_target(), "' is no git repository"));
  }
  subject.mutable_target()->set_source(
      absl::StrCat(source.substr(0, source.rfind('#')), "#", run.ref()));
  return absl::OkStatus();
}

// Names the first text that is too long, by its path.
absl::Status CheckTexts(const std::string& path, const google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& read = *message.GetReflection();
  std::vector<const Field*> fields;
  read.ListFields(message, &fields);
  for (const Field* field : fields) {
    const std::string name = absl::StrCat(path, ".", field->name());
    const bool many = field->is_repeated();
    for (int i = 0; i < (many ? read.FieldSize(message, field) : 1); ++i) {
      if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
        RETURN_IF_ERROR(CheckTexts(name, many ? read.GetRepeatedMessage(message, field, i)
                                              : read.GetMessage(message, field)));
      } else if (field->cpp_type() == Field::CPPTYPE_STRING &&
                 (many ? read.GetRepeatedString(message, field, i) : read.GetString(message, field))
                         .size() > kMaxTextBytes) {
        return absl::InvalidArgumentError(name + ": longer than the limit of 64 KB");
      }
    }
  }
  return absl::OkStatus();
}

// The run as the caller's, within the limits on what is kept.
absl::StatusOr<NewRun> Bounded(const Caller& caller, v1::Run run, const v1::ServiceConfig& config) {
  run.set_creator(caller.name);
  NewRun stored = Storable(std::move(run));
  RETURN_IF_ERROR(CheckTexts("run.spec", stored.run.spec()));
  if (stored.run.spec().ByteSizeLong() > kMaxSpecBytes) {
    return absl::InvalidArgumentError("run.spec: without its files, it is over the limit of 2 MB");
  }
  if (caller.role < v1::ROLE_ADMIN)
    stored.quota = Quota{config.limits().token_queued_runs(), config.limits().token_store_bytes()};
  return stored;
}

absl::StatusOr<v1::RunSpec> AuthorizedSpec(const Caller& caller, const v1::Run& run,
                                           const v1::ServiceConfig& config) {
  v1::RunSpec spec = run.spec();
  if (run.named_target().empty()) {
    RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, "a run without run.named_target"));
    if (!run.ref().empty())
      return absl::InvalidArgumentError(
          "run.ref: it needs a named target; for another source, write GIT_URL#REF");
    return spec;
  }
  if (spec.subject().ByteSizeLong() != 0) {
    RETURN_IF_ERROR(Require(caller, v1::ROLE_ADMIN, "run.spec.subject"));
    return absl::InvalidArgumentError("run.spec.subject: a named target cannot be changed");
  }
  if (const std::string field = FieldWithOwnCode(spec); !field.empty()) {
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
  if (!run.ref().empty()) RETURN_IF_ERROR(ChooseRef(caller, run, config, *spec.mutable_subject()));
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

// Refuses what `serve` could not keep in a sandbox.
absl::Status CheckSandbox(const Caller& caller, const v1::Run& run, const v1::Subject& subject,
                          const v1::ServiceConfig& config) {
  if (!config.no_sandbox_reason().empty()) {
    return caller.name.empty() ? absl::OkStatus() : NoSandbox(config);
  }
  if (config.listen().empty() || !NeedsNetwork(subject) ||
      (run.ref().empty() && subject.patches().empty())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "run.spec.subject: a patch or a chosen ref runs without the network, so a running server "
      "beside it must be on a Unix socket; or run the command without --server");
}

// The job's first field of that type, if it has one; and so a new kind of run needs no line here.
const google::protobuf::FieldDescriptor* FieldOfType(const google::protobuf::Message& job,
                                                     const google::protobuf::Descriptor* type) {
  for (int i = 0; i < job.GetDescriptor()->field_count(); ++i) {
    if (job.GetDescriptor()->field(i)->message_type() == type) return job.GetDescriptor()->field(i);
  }
  return nullptr;
}

google::protobuf::Message& JobOf(v1::RunSpec& spec) {
  return *v1::RunSpec::GetReflection()->MutableMessage(
      &spec, v1::RunSpec::descriptor()->FindFieldByNumber(spec.job_case()));
}

// Null for a kind of run that has none.
v1::Verification* SearchOf(v1::RunSpec& spec) {
  google::protobuf::Message* job = &JobOf(spec);
  if (const auto* field = FieldOfType(*job, v1::Verification::descriptor()))
    job = job->GetReflection()->MutableMessage(job, field);
  return google::protobuf::DynamicCastMessage<v1::Verification>(job);
}

// The list of such items in the run's search, or else in its job. Nothing if there is none.
template <typename Item>
std::optional<google::protobuf::MutableRepeatedFieldRef<Item>> ListOf(v1::RunSpec& spec) {
  google::protobuf::Message& job = SearchOf(spec) != nullptr ? *SearchOf(spec) : JobOf(spec);
  const auto* field = FieldOfType(job, Item::descriptor());
  if (field == nullptr) return std::nullopt;
  return job.GetReflection()->GetMutableRepeatedFieldRef<Item>(&job, field);
}

absl::Status ReadKnownFiles(v1::RunSpec& spec) {
  const auto list = ListOf<v1::KnownFinding>(spec);
  for (const v1::File& file : std::exchange(*spec.mutable_known_files(), {})) {
    if (!list)
      return absl::InvalidArgumentError(
          "run.spec.known_files: this kind of run has no use for them");
    ASSIGN_OR_RETURN(const std::string json, DecodeText(file.content()));
    ASSIGN_OR_RETURN(const v1::KnownFindings known, report::ParseKnownFindings(file.name(), json));
    list->MergeFrom(known.findings());
  }
  return absl::OkStatus();
}

absl::Status ReadExpectFiles(v1::RunSpec& spec) {
  const auto list = ListOf<v1::IntendedChange>(spec);
  for (const v1::File& file : std::exchange(*spec.mutable_expect_files(), {})) {
    if (!list)
      return absl::InvalidArgumentError(
          "run.spec.expect_files (--expect): this kind of run has no use for them");
    ASSIGN_OR_RETURN(const std::string json, DecodeText(file.content()));
    ASSIGN_OR_RETURN(const v1::IntendedChanges intended, report::ParseIntended(file.name(), json));
    list->MergeFrom(intended.changes());
  }
  return absl::OkStatus();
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

absl::StatusOr<RunId> ParseRunName(std::string_view field, std::string_view name) {
  RunId id = 0;
  if (absl::SimpleAtoi(absl::StripPrefix(name, "runs/"), &id) && id > 0 && RunName(id) == name) {
    return id;
  }
  return absl::InvalidArgumentError(absl::StrCat(field, ": a run's name is like runs/7"));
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
  RETURN_IF_ERROR(ReadKnownFiles(spec));
  RETURN_IF_ERROR(ReadExpectFiles(spec));
  v1::Verification* search = SearchOf(spec);
  if (search != nullptr && !search->has_seed()) search->set_seed(std::random_device()());
  RETURN_IF_ERROR(ValidateJob(spec));
  RETURN_IF_ERROR(CheckSandbox(caller, asked, spec.subject(), config));
  const double time_limit = config.limits().run_seconds();
  if (time_limit > 0 && spec.verification().duration_seconds() >= time_limit) {
    return absl::InvalidArgumentError(
        absl::StrCat("run.spec.verification.duration_seconds: it must be under the service's "
                     "limit for a run, ",
                     time_limit));
  }

  v1::Run run;
  *run.mutable_spec() = spec;
  for (const v1::File& file : spec.subject().setup_sql()) {
    run.set_setup_sha256(Sha256(run.setup_sha256() + file.content()));
  }
  run.set_seed(search == nullptr ? 0 : search->seed());
  run.set_named_target(asked.named_target());
  *run.mutable_labels() = asked.labels();
  run.set_exclusive(asked.exclusive() || MeasuresTime(spec));
  run.set_ref(asked.ref());
  *run.mutable_notices() = asked.notices();
  ASSIGN_OR_RETURN(NewRun stored, Bounded(caller, std::move(run), config));
  Admitted admitted = {std::move(stored), std::move(spec)};
  if (!request.request_id().empty()) {
    admitted.run.request_key = absl::StrCat(caller.name, ":", request.request_id());
  }
  return admitted;
}

absl::StatusOr<NewRun> AdmitEnded(const Caller& caller, v1::Run run,
                                  const v1::ServiceConfig& config) {
  RETURN_IF_ERROR(CheckParameters("target", run.spec().subject().target()));
  RETURN_IF_ERROR(CheckParameters("baseline", run.spec().subject().baseline()));
  return Bounded(caller, std::move(run), config);
}

}  // namespace pgresidue
