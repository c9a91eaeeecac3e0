#pragma once

// How messages travel between our processes: each is its length in four bytes, then its bytes.

#include <string>

#include "base/status.h"

namespace google::protobuf {
class Message;
}

namespace pgresidue {

std::string Frame(const google::protobuf::Message& message);

// Moves the first frame of `buffer` into `message`; false if it is not complete yet. DATA_LOSS if
// it is malformed or over 256 MiB.
absl::StatusOr<bool> TakeFrame(std::string& buffer, google::protobuf::Message& message);

// Replaces each byte of a string field that is not UTF-8 with "?". Compilers and servers write
// such bytes, and protobuf refuses a whole message for one.
void RepairText(google::protobuf::Message& message);

}  // namespace pgresidue
