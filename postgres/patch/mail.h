#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace pgresidue {

// A mail's decoded parts.
struct Mail {
  struct Attachment {
    std::string name;
    std::string bytes;
  };

  std::vector<std::string> bodies;  // Without HTML alternatives.
  std::vector<Attachment> attachments;
};

// The mails of an mbox whose lines end with LF, or its one mail. Other text is one body.
absl::StatusOr<std::vector<Mail>> ParseMails(std::string_view text);

}  // namespace pgresidue
