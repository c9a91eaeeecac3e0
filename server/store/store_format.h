#pragma once

// How the store spells its values.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/sha256.h"
#include "base/status.h"
#include "google/protobuf/timestamp.pb.h"
#include "google/protobuf/util/time_util.h"
#include "pgresidue/v1/run.pb.h"

namespace pgresidue {

inline std::string LabelTag(std::string_view key, std::string_view value) {
  return absl::StrCat("label:", key, "=", value);
}
inline std::string VerdictTag(int verdict) { return absl::StrCat("verdict:", verdict); }
inline std::string TargetTag(std::string_view target) { return absl::StrCat("target:", target); }
inline std::string CellTag(std::string_view cell) { return absl::StrCat("cell:", cell); }

// The same for servers of the same code and settings.
inline std::string BuildTag(const v1::ServerDescription& server,
                            const google::protobuf::RepeatedPtrField<v1::Setting>& settings) {
  std::string text = server.version() +
                     (server.source_sha256().empty() ? server.source() : server.source_sha256());
  for (const v1::AppliedPatch& patch : server.patches()) text += patch.sha256();
  for (const v1::Setting& setting : settings) text += setting.SerializeAsString();
  return "build:" + Sha256(text).substr(0, 24);
}
inline std::string TargetBuildTag(const v1::Run& run) {
  return BuildTag(run.target(), run.spec().subject().target_settings());
}

// As a run's own record and lists hold it.
inline v1::Finding Brief(v1::Finding finding) {
  finding.clear_repro_sql();
  finding.clear_isolation_spec();
  finding.clear_pgbench_script();
  finding.clear_expected();
  finding.clear_seen();
  finding.clear_server_log();
  finding.clear_scenario();
  finding.clear_workload();
  finding.clear_backtrace();
  finding.clear_change();
  for (v1::Finding& form : *finding.mutable_other_forms()) form = Brief(form);
  return finding;
}

inline std::int64_t Micros(const google::protobuf::Timestamp& time) {
  return google::protobuf::util::TimeUtil::TimestampToMicroseconds(time);
}
inline google::protobuf::Timestamp TimeAt(std::int64_t micros) {
  return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(micros);
}
inline std::int64_t NowMicros() { return absl::ToUnixMicros(absl::Now()); }

// The last release stored a lone script in field 1 of ScriptReplay.
inline void MoveScriptToWorkload(v1::RunSpec& spec) {
  if (!spec.has_script_replay()) return;
  v1::ScriptReplay& replay = *spec.mutable_script_replay();
  google::protobuf::UnknownFieldSet& unknown = *replay.mutable_unknown_fields();
  if (unknown.empty() ||
      unknown.field(0).type() != google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
    return;
  std::ignore = replay.mutable_workload()->add_scripts()->ParseFromString(
      unknown.field(0).length_delimited());
  unknown.Clear();
}

template <typename Message>
absl::StatusOr<Message> Decode(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) {
    return absl::DataLossError(absl::StrCat("the store holds a damaged ", message.GetTypeName()));
  }
  if constexpr (std::is_same_v<Message, v1::RunSpec>) MoveScriptToWorkload(message);
  if constexpr (std::is_same_v<Message, v1::Run>) {
    if (message.has_spec()) MoveScriptToWorkload(*message.mutable_spec());
  }
  return message;
}

}  // namespace pgresidue
