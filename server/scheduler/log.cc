#include "server/scheduler/log.h"

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/files.h"

namespace pgresidue {
namespace {

constexpr std::size_t kMaxValueBytes = 2000;

std::atomic<bool> enabled = false;
std::mutex output_mutex;

std::string JsonString(std::string_view text) {
  std::size_t length = std::min(text.size(), kMaxValueBytes);
  while (length < text.size() && (text[length] & 0xC0) == 0x80) ++length;
  std::string json = "\"";
  for (const char c : text.substr(0, length)) {
    if (c == '"' || c == '\\') json += '\\';
    if (static_cast<unsigned char>(c) < ' ') {
      absl::StrAppendFormat(&json, "\\u%04x", c);
    } else {
      json += c;
    }
  }
  return json + '"';
}

}  // namespace

void EnableLog() { enabled = true; }

void Log(std::string_view event,
         std::initializer_list<std::pair<std::string_view, std::string_view>> fields) {
  if (!enabled) return;
  const std::string now =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone());
  std::string line = absl::StrCat("{\"time\":\"", now, "\",\"event\":", JsonString(event));
  for (const auto& [name, value] : fields) {
    if (!value.empty()) absl::StrAppend(&line, ",", JsonString(name), ":", JsonString(value));
  }
  const std::lock_guard lock(output_mutex);
  WriteAll(STDERR_FILENO, line + "}\n").IgnoreError();
}

}  // namespace pgresidue
