#include "report/saved_findings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "report/render.h"

namespace pgresidue::report {
namespace {

namespace fs = std::filesystem;
using google::protobuf::Struct;
using JsonValue = google::protobuf::Value;

absl::Status Wrong(const fs::path& file, std::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat(file.string(), ": ", problem));
}

// Protobuf pads its messages with spaces at random, so that nobody matches them.
absl::Status Parse(const fs::path& file, std::string_view json,
                   google::protobuf::Message& message) {
  absl::Status status = google::protobuf::json::JsonStringToMessage(json, &message);
  if (status.ok()) return status;
  std::string problem(status.message());
  absl::RemoveExtraAsciiWhitespace(&problem);
  return Wrong(file, problem.starts_with("invalid JSON") ? problem : "invalid JSON: " + problem);
}

absl::StatusOr<Struct> ParseObject(const fs::path& file, std::string_view json) {
  if (absl::StripAsciiWhitespace(json).empty()) return Wrong(file, "the file is empty");
  if (!absl::StripAsciiWhitespace(json).starts_with('{')) {
    return Wrong(file, "it is not a JSON object");
  }
  Struct object;
  RETURN_IF_ERROR(Parse(file, json, object));
  return object;
}

const JsonValue* Member(const Struct& object, const char* name) {
  const auto found = object.fields().find(name);
  return found == object.fields().end() ? nullptr : &found->second;
}

const JsonValue* FormatVersion(const Struct& object) {
  const JsonValue* version = Member(object, "formatVersion");
  return version != nullptr ? version : Member(object, "format_version");
}

// A later release may add fields to a finding, but a scenario with parts that we do not know would
// be replayed as something else.
absl::StatusOr<v1::Finding> ToFinding(const fs::path& file, const Struct& record) {
  const JsonValue* wrapped = Member(record, "finding");
  Struct object = wrapped != nullptr ? wrapped->struct_value() : record;
  const JsonValue* scenario = Member(object, "scenario");
  const std::string scenario_json = scenario != nullptr ? ToJson(*scenario) : "";
  object.mutable_fields()->erase("scenario");
  v1::Finding finding;
  if (!google::protobuf::json::JsonStringToMessage(ToJson(object), &finding,
                                                   {.ignore_unknown_fields = true})
           .ok() ||
      finding.fingerprint().empty()) {
    return Wrong(file, "it holds something that is not a finding with a fingerprint");
  }
  if (!scenario_json.empty())
    RETURN_IF_ERROR(Parse(file, scenario_json, *finding.mutable_scenario()));
  return finding;
}

absl::StatusOr<std::vector<v1::Finding>> FindingsOf(const fs::path& file, const Struct& object) {
  std::vector<v1::Finding> findings;
  if (Member(object, "fingerprint") != nullptr || Member(object, "finding") != nullptr) {
    ASSIGN_OR_RETURN(findings.emplace_back(), ToFinding(file, object));
    return findings;
  }
  const JsonValue* list = Member(object, "findings");
  if (list == nullptr ? Member(object, "verdict") == nullptr : !list->has_list_value()) {
    return Wrong(file, "it is not a run, a finding or a known-findings file");
  }
  if (list == nullptr) return findings;
  for (const JsonValue& item : list->list_value().values()) {
    ASSIGN_OR_RETURN(findings.emplace_back(), ToFinding(file, item.struct_value()));
  }
  return findings;
}

absl::StatusOr<v1::KnownFindings> ParseKnown(const fs::path& file, std::string_view json,
                                             const JsonValue& version) {
  v1::KnownFindings known;
  const absl::Status parsed = Parse(file, json, known);
  if (version.number_value() > kKnownFormatVersion ||
      known.format_version() > kKnownFormatVersion) {
    return Wrong(file, absl::StrCat("its format is newer than version ", kKnownFormatVersion,
                                    ", which this pgresidue reads"));
  }
  RETURN_IF_ERROR(parsed);
  if (known.format_version() != kKnownFormatVersion) return Wrong(file, "formatVersion must be 1");
  int number = 0;
  for (v1::KnownFinding& finding : *known.mutable_findings()) {
    ++number;
    absl::StripAsciiWhitespace(finding.mutable_fingerprint());
    if (finding.fingerprint().empty()) {
      return Wrong(file, absl::StrCat("finding ", number, " has no fingerprint"));
    }
  }
  return known;
}

v1::KnownFinding& AddForm(const v1::Finding& finding, std::string_view reason,
                          v1::KnownFindings& known) {
  auto& listed = *known.mutable_findings();
  const auto found =
      std::ranges::find(listed, finding.fingerprint(), &v1::KnownFinding::fingerprint);
  v1::KnownFinding& entry = found == listed.end() ? *listed.Add() : *found;
  entry.set_fingerprint(finding.fingerprint());
  entry.set_property(finding.property());
  entry.set_summary(finding.summary());
  if (entry.origin() != v1::ORIGIN_PATCH) entry.set_origin(finding.origin());
  if (!reason.empty()) entry.set_reason(reason);
  return entry;
}

// Each form by its name, and those that no run has met yet by the site and what all forms need.
void Add(const v1::Finding& finding, std::string_view reason, v1::KnownFindings& known) {
  v1::KnownFinding& entry = AddForm(finding, reason, known);
  if (!finding.site().empty()) {
    entry.set_site(finding.site());
    entry.clear_needs();
    for (const std::string& feature : finding.features()) {
      const auto has_it = [&](const v1::Finding& form) {
        return std::ranges::count(form.features(), feature) > 0;
      };
      if (feature != "begin" && std::ranges::all_of(finding.other_forms(), has_it))
        entry.add_needs(feature);
    }
  }
  for (const v1::Finding& form : finding.other_forms()) AddForm(form, reason, known);
}

}  // namespace

absl::StatusOr<v1::KnownFindings> ParseKnownFindings(const fs::path& file, std::string_view json) {
  ASSIGN_OR_RETURN(const Struct object, ParseObject(file, json));
  if (const JsonValue* version = FormatVersion(object)) return ParseKnown(file, json, *version);
  ASSIGN_OR_RETURN(const std::vector<v1::Finding> findings, FindingsOf(file, object));
  v1::KnownFindings known;
  known.set_format_version(kKnownFormatVersion);
  for (const v1::Finding& finding : findings) {
    Add(finding, "listed in " + file.filename().string(), known);
  }
  return known;
}

absl::StatusOr<v1::KnownFindings> WithAccepted(const fs::path& file, std::string_view json,
                                               const std::vector<v1::Finding>& findings,
                                               std::string_view reason) {
  v1::KnownFindings known;
  known.set_format_version(kKnownFormatVersion);
  if (!json.empty()) {
    ASSIGN_OR_RETURN(const Struct object, ParseObject(file, json));
    const JsonValue* version = FormatVersion(object);
    if (version == nullptr) return Wrong(file, "it has no formatVersion, so it is left as it is");
    ASSIGN_OR_RETURN(known, ParseKnown(file, json, *version));
  }
  for (const v1::Finding& finding : findings) Add(finding, reason, known);
  return known;
}

absl::StatusOr<v1::IntendedChanges> ParseIntended(const fs::path& file, std::string_view json) {
  ASSIGN_OR_RETURN(const Struct object, ParseObject(file, json));
  if (Member(object, "findings") != nullptr)
    return Wrong(file, "it lists findings, so it is for --known and not for --expect");
  v1::IntendedChanges intended;
  RETURN_IF_ERROR(Parse(file, json, intended));
  if (intended.format_version() != 1) return Wrong(file, "formatVersion must be 1");
  return intended;
}

absl::StatusOr<v1::IntendedChanges> WithIntended(const fs::path& file, std::string_view json,
                                                 const std::vector<v1::Finding>& findings,
                                                 std::string_view reason) {
  v1::IntendedChanges intended;
  intended.set_format_version(1);
  if (!json.empty()) {
    ASSIGN_OR_RETURN(intended, ParseIntended(file, json));
  }
  const auto add = [&](const v1::Finding& form) {
    const auto is_same = [&](v1::IntendedChange each) {
      each.clear_reason();
      return each.SerializeAsString() == form.change().SerializeAsString();
    };
    const auto found = std::ranges::find_if(*intended.mutable_changes(), is_same);
    v1::IntendedChange& change = found != intended.mutable_changes()->end()
                                     ? *found
                                     : *intended.add_changes() = form.change();
    if (!reason.empty()) change.set_reason(reason);
  };
  for (const v1::Finding& finding : findings) {
    if (!finding.has_change()) {
      return absl::InvalidArgumentError(
          absl::StrCat(finding.fingerprint(),
                       " cannot be an intended change: only a fully shrunk finding of a search "
                       "can, and no crash or hang; --known takes any"));
    }
    add(finding);
    for (const v1::Finding& form : finding.other_forms()) {
      if (form.has_change()) add(form);
    }
  }
  return intended;
}

bool LooksLikeJson(std::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return text.starts_with('{') || text.starts_with('[');
}

absl::StatusOr<std::vector<v1::Finding>> ParseFindings(const fs::path& file,
                                                       std::string_view json) {
  ASSIGN_OR_RETURN(const Struct object, ParseObject(file, json));
  return FindingsOf(file, object);
}

absl::Status ParseRunStrictly(std::string_view json, v1::Run& run) {
  absl::Status parsed = google::protobuf::json::JsonStringToMessage(json, &run);
  Struct object;
  if (parsed.ok() || !google::protobuf::json::JsonStringToMessage(json, &object).ok())
    return parsed;
  // The last release saved a lone script beside the workload.
  const auto inner = [](Struct& outer, const char* name) {
    return (*outer.mutable_fields())[name].mutable_struct_value();
  };
  Struct& replay = *inner(*inner(object, "spec"), "scriptReplay");
  if (Member(replay, "script") == nullptr) return parsed;
  const JsonValue script = *Member(replay, "script");
  replay.mutable_fields()->erase("script");
  *(*inner(replay, "workload")->mutable_fields())["scripts"].mutable_list_value()->add_values() =
      script;
  run.Clear();
  return google::protobuf::json::JsonStringToMessage(ToJson(object), &run);
}

void KeepFindings(std::string_view prefix, v1::Run& run) {
  const auto others =
      std::ranges::remove_if(*run.mutable_findings(), [&](const v1::Finding& finding) {
        const auto matches = [&](const std::string& each) { return each.starts_with(prefix); };
        return !matches(finding.fingerprint()) &&
               std::ranges::none_of(finding.former_fingerprints(), matches);
      });
  run.mutable_findings()->erase(others.begin(), others.end());
}

std::optional<v1::Run> ParseRun(std::string_view json) {
  v1::Run run;
  const absl::Status parsed =
      google::protobuf::json::JsonStringToMessage(json, &run, {.ignore_unknown_fields = true});
  return parsed.ok() && run.has_spec() ? std::optional(run) : std::nullopt;
}

}  // namespace pgresidue::report
