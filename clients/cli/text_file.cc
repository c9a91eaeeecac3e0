#include "clients/cli/text_file.h"

#include <iconv.h>

#include "absl/strings/strip.h"
#include "base/files.h"

namespace pgresidue::cli {

std::string DecodeText(std::string_view bytes) {
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) {
    return std::string(absl::StripPrefix(bytes, "\xEF\xBB\xBF"));
  }
  std::string input(bytes);
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return input;
  std::string output(2 * input.size(), '\0');
  char* from = input.data();
  char* to = output.data();
  std::size_t from_left = input.size();
  std::size_t to_left = output.size();
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  output.resize(output.size() - to_left);
  return from_left == 0 ? output : input;
}

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxTextBytes));
  return DecodeText(bytes);
}

}  // namespace pgresidue::cli
