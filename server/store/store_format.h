#pragma once

// How the store spells its values.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "google/protobuf/timestamp.pb.h"
#include "google/protobuf/util/time_util.h"

namespace pgresidue {

inline std::string LabelTag(std::string_view key, std::string_view value) {
  return absl::StrCat("label:", key, "=", value);
}
inline std::string VerdictTag(int verdict) { return absl::StrCat("verdict:", verdict); }
inline std::string TargetTag(std::string_view target) { return absl::StrCat("target:", target); }

inline std::int64_t Micros(const google::protobuf::Timestamp& time) {
  return google::protobuf::util::TimeUtil::TimestampToMicroseconds(time);
}
inline google::protobuf::Timestamp TimeAt(std::int64_t micros) {
  return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(micros);
}
inline std::int64_t NowMicros() { return absl::ToUnixMicros(absl::Now()); }

template <typename Message>
absl::StatusOr<Message> Decode(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) {
    return absl::DataLossError(absl::StrCat("the store holds a damaged ", message.GetTypeName()));
  }
  return message;
}

}  // namespace pgresidue
