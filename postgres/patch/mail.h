#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace pgresidue {

// The decoded bodies and attachments of a mail or mbox whose lines end with LF, in order, without
// HTML alternatives. Text that is not a mail is its own only part.
absl::StatusOr<std::vector<std::string>> MailParts(std::string_view text);

}  // namespace pgresidue
