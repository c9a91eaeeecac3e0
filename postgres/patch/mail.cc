#include "postgres/patch/mail.h"

#include <Poco/Exception.h>
#include <Poco/MemoryStream.h>
#include <Poco/Net/MediaType.h>
#include <Poco/Net/MessageHeader.h>
#include <Poco/Net/MultipartReader.h>
#include <Poco/Net/QuotedPrintableDecoder.h>

#include <climits>
#include <iterator>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace pgresidue {
namespace {

using Poco::Net::MediaType;

// Without Poco's limits, since a diff that starts with "Index:" reads as a long header.
struct MailHeader : Poco::Net::MessageHeader {
  MailHeader() {
    setFieldLimit(INT_MAX);
    setNameLengthLimit(INT_MAX);
    setValueLengthLimit(INT_MAX);
    setAutoDecode(false);
  }

  MediaType Type() const { return get("Content-Type", "text/plain"); }
  std::string Boundary() const { return Type().parameters().get("boundary", ""); }

  // A parameter whose name starts with `prefix`. RFC 2231 splits a long one into numbered pieces.
  std::string Parameter(const std::string& field, std::string_view prefix) const {
    std::string value;
    Poco::Net::NameValueCollection parameters;
    splitParameters(get(field, ""), value, parameters);
    value.clear();
    for (const auto& [name, piece] : parameters) {
      if (!absl::StartsWithIgnoreCase(name, prefix)) continue;
      // A star at the end means that the piece may start with "charset'language'".
      value += name.ends_with('*') ? piece.substr(piece.rfind('\'') + 1) : piece;
    }
    return decodeWord(value);
  }
};

std::string Rest(std::istream& stream) { return {std::istreambuf_iterator<char>(stream), {}}; }

absl::Status AddParts(const MailHeader& header, std::string body, int depth, Mail& mail) {
  Poco::MemoryInputStream stream(body.data(), body.size());
  if (!header.Boundary().empty()) {
    if (depth == 8) return absl::InvalidArgumentError("its MIME parts are nested over 8 deep");
    if (!absl::StrContains(body, "\n--" + header.Boundary() + "--"))
      return absl::InvalidArgumentError("the mail is cut short: its last MIME boundary is missing");
    for (Poco::Net::MultipartReader reader(stream, header.Boundary()); reader.hasNextPart();) {
      MailHeader part;
      reader.nextPart(part);
      RETURN_IF_ERROR(AddParts(part, Rest(reader.stream()), depth + 1, mail));
    }
    return absl::OkStatus();
  }

  std::string name = header.Parameter("Content-Disposition", "filename");
  if (name.empty()) name = header.Parameter("Content-Type", "name");
  if (name.empty() && header.Type().matches("text", "html")) return absl::OkStatus();
  if (name.empty() && !header.Type().matches("text", "plain") && depth > 0)
    name = absl::StrCat("attachment ", mail.attachments.size() + 1);

  const std::string encoding = absl::AsciiStrToLower(header.get("Content-Transfer-Encoding", ""));
  if (encoding == "quoted-printable") {
    Poco::Net::QuotedPrintableDecoder decoder(stream);
    body = Rest(decoder);
  }
  if (encoding == "base64" && !absl::Base64Unescape(std::string(body), &body))
    return absl::InvalidArgumentError("a part of the mail is not valid base64");
  if (name.empty()) {
    mail.bodies.push_back(std::move(body));
  } else {
    mail.attachments.push_back({std::move(name), std::move(body)});
  }
  return absl::OkStatus();
}

bool StartsWithHeader(std::string_view text) {
  const std::size_t end = text.find_first_of(": \t\n");
  return end != std::string_view::npos && text[end] == ':' && absl::ascii_isalpha(text[0]);
}

// Whether the text starts with an mbox's separator line, and not with a sentence.
bool StartsMessage(std::string_view text) {
  return text.starts_with("From ") && StartsWithHeader(text.substr(text.find('\n') + 1));
}

// Cuts the first mail off `text`. git mailsplit would also cut at an attachment from git
// format-patch, which starts as a mail does.
absl::Status TakeMail(std::string_view& text, Mail& mail) {
  MailHeader header;
  const std::size_t header_size = std::min(text.find("\n\n"), text.size());
  if (StartsMessage(text) || StartsWithHeader(text)) {
    std::istringstream stream(absl::StrCat(text.substr(0, header_size), "\n"));
    header.read(stream);
  }
  std::size_t end = header.Boundary().empty() ? 0 : text.find("\n--" + header.Boundary() + "--");
  while (end != std::string_view::npos) {
    end = text.find("\nFrom ", end + 1);
    if (end != std::string_view::npos && StartsMessage(text.substr(end + 1))) break;
  }
  std::string_view body = text.substr(0, std::min(end, text.size() - 1) + 1);
  text.remove_prefix(body.size());
  // What only looks like a header may run straight into the diff.
  if (header.has("Content-Type") || header.has("Content-Transfer-Encoding"))
    body.remove_prefix(std::min(header_size + 2, body.size()));
  return AddParts(header, std::string(body), 0, mail);
}

}  // namespace

absl::StatusOr<std::vector<Mail>> ParseMails(std::string_view text) try {
  std::vector<Mail> mails;
  text.remove_prefix(std::min(text.find_first_not_of('\n'), text.size()));
  while (!text.empty()) RETURN_IF_ERROR(TakeMail(text, mails.emplace_back()));
  return mails;
} catch (const Poco::Exception& error) {
  return absl::InvalidArgumentError("the mail is damaged: " + error.displayText());
}

}  // namespace pgresidue
