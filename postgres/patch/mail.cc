#include "postgres/patch/mail.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace pgresidue {
namespace {

constexpr auto kNone = std::string_view::npos;

bool StartsWithHeader(std::string_view text) {
  const std::size_t end = text.find_first_of(": \t\n");
  return end != kNone && end > 0 && text[end] == ':' && absl::ascii_isalpha(text[0]);
}

// Whether the text starts with an mbox's separator line, and not with a sentence.
bool StartsMessage(std::string_view text) {
  return text.starts_with("From ") && StartsWithHeader(text.substr(text.find('\n') + 1));
}

std::string Header(std::string_view headers, const std::string& name) {
  const std::string unfolded = absl::StrReplaceAll(headers, {{"\n ", " "}, {"\n\t", " "}});
  for (const std::string_view line : absl::StrSplit(unfolded, '\n')) {
    if (absl::StartsWithIgnoreCase(line, name + ":")) {
      return std::string(absl::StripAsciiWhitespace(line.substr(name.size() + 1)));
    }
  }
  return "";
}

std::string Boundary(std::string_view type) {
  constexpr std::string_view kName = "boundary=";
  const std::size_t start = absl::AsciiStrToLower(type).find(kName);
  if (start == kNone) return "";
  const std::string_view value = type.substr(start + kName.size());
  return std::string(value.starts_with('"') ? value.substr(1, value.find('"', 1) - 1)
                                            : value.substr(0, value.find_first_of("; ")));
}

std::string DecodeQuotedPrintable(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::string byte;
    if (text.substr(at, 2) == "=\n") {
      ++at;
    } else if (text[at] == '=' && absl::HexStringToBytes(text.substr(at + 1, 2), &byte)) {
      decoded += byte;
      at += 2;
    } else {
      decoded += text[at];
    }
  }
  return decoded;
}

absl::Status AddParts(std::string_view message, int depth, std::vector<std::string>& parts) {
  const std::size_t blank = message.starts_with('\n') ? 0 : message.find("\n\n");
  const std::string_view headers = message.substr(0, blank);
  const std::string_view body = blank == kNone ? "" : message.substr(blank + 1);
  const std::string type = Header(headers, "content-type");
  const std::string encoding = absl::AsciiStrToLower(Header(headers, "content-transfer-encoding"));
  if (absl::StartsWithIgnoreCase(type, "text/html")) return absl::OkStatus();
  if (const std::string boundary = Boundary(type); !boundary.empty()) {
    if (depth == 8) return absl::InvalidArgumentError("its MIME parts are nested over 8 deep");
    const std::vector<std::string_view> pieces = absl::StrSplit(body, "\n--" + boundary);
    for (std::size_t index = 1; index < pieces.size() && !pieces[index].starts_with("--");
         ++index) {
      RETURN_IF_ERROR(
          AddParts(pieces[index].substr(pieces[index].find('\n') + 1), depth + 1, parts));
    }
  } else if (encoding == "base64") {
    if (!absl::Base64Unescape(body, &parts.emplace_back())) {
      return absl::InvalidArgumentError("a part of the mail is not valid base64");
    }
  } else if (encoding == "quoted-printable") {
    parts.push_back(DecodeQuotedPrintable(body));
  } else {
    // What looks like headers may run straight into the diff, as "Index:" does.
    parts.emplace_back(message);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> MailParts(std::string_view text) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    std::size_t end = 0;
    do {
      end = text.find("\nFrom ", end + 1);
    } while (end != kNone && !StartsMessage(text.substr(end + 1)));
    const std::string_view message = text.substr(0, end == kNone ? end : end + 1);
    text.remove_prefix(message.size());
    if (StartsMessage(message) || StartsWithHeader(message)) {
      RETURN_IF_ERROR(AddParts(message, 0, parts));
    } else {
      parts.emplace_back(message);
    }
  }
  return parts;
}

}  // namespace pgresidue
