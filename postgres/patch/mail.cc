#include "postgres/patch/mail.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"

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

// A header's parameter, also when RFC 2231 has split it or given it a character set.
std::string Parameter(std::string_view header, std::string_view name) {
  const RE2 piece(
      absl::StrCat(R"((?i);\s*)", name,
                   R"re((?:\*\d+)?(?:\*=(?:[\w-]*'[\w-]*')?|\s*=\s*)(?:"([^"]*)"|([^;\s]*)))re"),
      RE2::Latin1);
  std::string value;
  for (std::string quoted, bare; RE2::FindAndConsume(&header, piece, &quoted, &bare);)
    absl::StrAppend(&value, quoted, bare);
  return value;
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

// Mail programs write a long or foreign name as RFC 2047's encoded words.
std::string DecodeWords(std::string_view text) {
  static const RE2 word(R"(\s*=\?[^?]*\?([BbQq])\?([^?]*)\?=)", RE2::Latin1);
  std::string decoded;
  for (std::string encoding, piece; RE2::Consume(&text, word, &encoding, &piece);) {
    std::string bytes = DecodeQuotedPrintable(absl::StrReplaceAll(piece, {{"_", " "}}));
    if (absl::EqualsIgnoreCase(encoding, "b")) absl::Base64Unescape(piece, &bytes);
    decoded += bytes;
  }
  return decoded.append(text);
}

std::string_view HeadersOf(std::string_view message) {
  return message.substr(0, message.starts_with('\n') ? 0 : message.find("\n\n"));
}

std::string BoundaryOf(std::string_view message) {
  return Parameter(Header(HeadersOf(message), "content-type"), "boundary");
}

absl::Status AddParts(std::string_view message, int depth, Mail& mail) {
  const std::string_view headers = HeadersOf(message);
  const std::string_view body = message.substr(std::min(headers.size() + 1, message.size()));
  if (const std::string boundary = BoundaryOf(message); !boundary.empty()) {
    if (depth == 8) return absl::InvalidArgumentError("its MIME parts are nested over 8 deep");
    const std::vector<std::string_view> pieces = absl::StrSplit(body, "\n--" + boundary);
    if (!absl::StrContains(body, "\n--" + boundary + "--"))
      return absl::InvalidArgumentError("the mail is cut short: its last MIME boundary is missing");
    for (std::size_t index = 1; !pieces[index].starts_with("--"); ++index) {
      RETURN_IF_ERROR(
          AddParts(pieces[index].substr(pieces[index].find('\n') + 1), depth + 1, mail));
    }
    return absl::OkStatus();
  }

  const std::string type = Header(headers, "content-type");
  const std::string encoding = absl::AsciiStrToLower(Header(headers, "content-transfer-encoding"));
  std::string name = Parameter(Header(headers, "content-disposition"), "filename");
  if (name.empty()) name = Parameter(type, "name");
  const bool is_text = type.empty() || absl::StartsWithIgnoreCase(type, "text/plain");
  if (name.empty() && absl::StartsWithIgnoreCase(type, "text/html")) return absl::OkStatus();
  if (name.empty() && !is_text && depth > 0)
    name = absl::StrCat("attachment ", mail.attachments.size() + 1);

  // What looks like headers may run straight into the diff, as "Index:" does.
  std::string bytes(name.empty() ? message : absl::StripPrefix(body, "\n"));
  if (encoding == "quoted-printable") bytes = DecodeQuotedPrintable(absl::StripPrefix(body, "\n"));
  if (encoding == "base64" && !absl::Base64Unescape(body, &bytes))
    return absl::InvalidArgumentError("a part of the mail is not valid base64");
  if (name.empty()) {
    mail.bodies.push_back(std::move(bytes));
  } else {
    mail.attachments.push_back({DecodeWords(name), std::move(bytes)});
  }
  return absl::OkStatus();
}

// An attachment from git format-patch starts as a mail does, so the parts are skipped.
std::string_view FirstMessage(std::string_view text) {
  const std::string boundary = BoundaryOf(text);
  std::size_t end = boundary.empty() ? 0 : text.find("\n--" + boundary + "--");
  while (end != kNone) {
    end = text.find("\nFrom ", end + 1);
    if (end != kNone && StartsMessage(text.substr(end + 1))) return text.substr(0, end + 1);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::vector<Mail>> ParseMails(std::string_view text) {
  std::vector<Mail> mails;
  text.remove_prefix(std::min(text.find_first_not_of('\n'), text.size()));
  while (!text.empty()) {
    const std::string_view message = FirstMessage(text);
    text.remove_prefix(message.size());
    if (StartsMessage(message) || StartsWithHeader(message)) {
      RETURN_IF_ERROR(AddParts(message, 0, mails.emplace_back()));
    } else {
      mails.push_back({.bodies = {std::string(message)}});
    }
  }
  return mails;
}

}  // namespace pgresidue
