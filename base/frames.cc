#include "base/frames.h"

#include <cstdint>
#include <cstring>

#include "base/text.h"
#include "google/protobuf/message.h"

namespace pgresidue {
namespace {

using google::protobuf::FieldDescriptor;
using Length = std::uint32_t;

constexpr Length kMaxFrameBytes = 256 << 20;

}  // namespace

std::string Frame(const google::protobuf::Message& message) {
  const Length length = message.ByteSizeLong();
  std::string frame(reinterpret_cast<const char*>(&length), sizeof length);
  message.AppendToString(&frame);
  return frame;
}

absl::StatusOr<bool> TakeFrame(std::string& buffer, google::protobuf::Message& message) {
  Length length = 0;
  if (buffer.size() < sizeof length) return false;
  std::memcpy(&length, buffer.data(), sizeof length);
  if (length > kMaxFrameBytes)
    return absl::DataLossError("a process of ours sent over 256 MiB at once");
  if (buffer.size() < sizeof length + length) return false;
  if (!message.ParseFromString(std::string_view(buffer).substr(sizeof length, length))) {
    return absl::DataLossError("a process of ours sent a malformed message");
  }
  buffer.erase(0, sizeof length + length);
  return true;
}

void RepairText(google::protobuf::Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  std::vector<const FieldDescriptor*> present;
  fields.ListFields(message, &present);
  for (const FieldDescriptor* field : present) {
    const bool is_text = field->type() == FieldDescriptor::TYPE_STRING;
    if (!is_text && field->type() != FieldDescriptor::TYPE_MESSAGE) continue;
    if (field->is_repeated()) {
      for (int i = 0; i < fields.FieldSize(message, field); ++i) {
        if (is_text) {
          fields.SetRepeatedString(&message, field, i,
                                   ValidUtf8(fields.GetRepeatedString(message, field, i)));
        } else {
          RepairText(*fields.MutableRepeatedMessage(&message, field, i));
        }
      }
    } else if (is_text) {
      fields.SetString(&message, field, ValidUtf8(fields.GetString(message, field)));
    } else {
      RepairText(*fields.MutableMessage(&message, field));
    }
  }
}

}  // namespace pgresidue
