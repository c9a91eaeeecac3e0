#include "postgres/source/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/stop.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;
using Reader = std::unique_ptr<archive, decltype(&archive_read_free)>;

Reader NewReader() {
  Reader reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_bzip2(reader.get());
  archive_read_support_filter_xz(reader.get());
  archive_read_support_filter_zstd(reader.get());
  return reader;
}

absl::Status Malformed(const Reader& reader) {
  const char* reason = archive_error_string(reader.get());
  return absl::InvalidArgumentError(reason != nullptr ? reason : "it is damaged");
}

absl::Status ReadData(const Reader& reader, std::size_t& room,
                      const std::function<absl::Status(std::string_view)>& take) {
  std::array<char, 65536> buffer;
  while (const la_ssize_t count = archive_read_data(reader.get(), buffer.data(), buffer.size())) {
    if (count < 0) return Malformed(reader);
    if (StopRequested()) return absl::CancelledError("stopped");
    if (static_cast<std::size_t>(count) > room) {
      return absl::InvalidArgumentError("unpacked, it is past the limit on size");
    }
    room -= count;
    RETURN_IF_ERROR(take(std::string_view(buffer.data(), count)));
  }
  return absl::OkStatus();
}

absl::StatusOr<fs::path> PathInside(const fs::path& folder, const char* name) {
  if (name == nullptr) return absl::InvalidArgumentError("an entry's name cannot be read");
  const fs::path path = fs::path(name).lexically_normal();
  if (path.is_absolute() || (!path.empty() && *path.begin() == "..")) {
    return absl::InvalidArgumentError(absl::StrCat("the entry ", name, " lies outside its tree"));
  }
  return folder / path;
}

absl::Status WriteEntry(const Reader& reader, archive_entry* entry, const fs::path& path,
                        std::size_t& room) {
  unlink(path.c_str());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                        (archive_entry_perm(entry) & S_IXUSR) != 0 ? 0755 : 0644);
  if (file < 0) {
    return absl::UnavailableError(absl::StrCat(path.string(), ": ", std::strerror(errno)));
  }
  const absl::Cleanup closer = [file] { close(file); };
  RETURN_IF_ERROR(
      ReadData(reader, room, [file](std::string_view bytes) { return WriteAll(file, bytes); }));
  // Release tarballs hold generated files, which make must see as newer than their inputs.
  const timespec modified = {.tv_sec = archive_entry_mtime(entry)};
  futimens(file, std::array{modified, modified}.data());
  return absl::OkStatus();
}

absl::Status UnpackEntries(const Reader& reader, const fs::path& folder) {
  std::size_t room = std::size_t{4} << 30;
  std::vector<std::pair<fs::path, std::string>> links;
  archive_entry* entry = nullptr;
  for (int count = 0;; ++count) {
    const int outcome = archive_read_next_header(reader.get(), &entry);
    if (outcome == ARCHIVE_EOF) break;
    if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN) return Malformed(reader);
    if (count == 200'000) return absl::InvalidArgumentError("it has over 200,000 entries");
    const char* name = archive_entry_pathname(entry);
    ASSIGN_OR_RETURN(
        const fs::path path,
        PathInside(folder, name != nullptr ? name : archive_entry_pathname_utf8(entry)));
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    RETURN_IF_ERROR(MakeFolders(path.parent_path()));
    if (const char* original = archive_entry_hardlink(entry)) {
      ASSIGN_OR_RETURN(const fs::path from, PathInside(folder, original));
      if (from != path && !IsFolder(from)) RETURN_IF_ERROR(Copy(from, path, {.share = true}));
    } else if (const char* target = archive_entry_symlink(entry)) {
      links.emplace_back(path, target);
    } else if (archive_entry_filetype(entry) == AE_IFREG) {
      RETURN_IF_ERROR(WriteEntry(reader, entry, path, room));
    }
  }
  // Made last, when every parent is a real folder, so that nothing is written through one.
  for (const auto& [path, target] : links) {
    if (symlink(target.c_str(), path.c_str()) != 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the entry ", path.lexically_relative(folder).string(), " is a link and also is not"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Unpack(const fs::path& archive, const fs::path& folder) {
  RETURN_IF_ERROR(MakeFolders(folder));
  const Reader reader = NewReader();
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_zip(reader.get());
  archive_read_support_format_ar(reader.get());
  absl::Status status =
      archive_read_open_filename(reader.get(), archive.c_str(), 65536) == ARCHIVE_OK
          ? UnpackEntries(reader, folder)
          : Malformed(reader);
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("cannot unpack ", archive.string(), ": ", status.message())};
}

absl::Status UnpackTree(const fs::path& archive, const fs::path& folder) {
  const fs::path unpacked = folder.string() + ".unpacked";
  RETURN_IF_ERROR(Unpack(archive, unpacked));
  std::vector<fs::path> top = ListFolder(unpacked);
  std::erase_if(top, [](const fs::path& path) {  // What macOS adds.
    return path.filename() == "__MACOSX" || path.filename().string().starts_with("._");
  });
  const bool has_top_folder = top.size() == 1 && IsFolder(top[0]) && !fs::is_symlink(top[0]);
  RETURN_IF_ERROR(Rename(has_top_folder ? top[0] : unpacked, folder));
  RemoveAll(unpacked);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::map<std::string, std::string>>> ReadArchive(
    std::string_view bytes, std::size_t max_bytes) {
  const Reader reader = NewReader();
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_zip(reader.get());
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK)
    return std::nullopt;
  std::map<std::string, std::string> entries;
  archive_entry* entry = nullptr;
  for (int outcome = 0;
       (outcome = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN) return Malformed(reader);
    if (archive_file_count(reader.get()) > 10'000)
      return absl::InvalidArgumentError("it has over 10,000 entries");
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    const char* name = archive_entry_pathname(entry);
    ASSIGN_OR_RETURN(const fs::path path,
                     PathInside("", name != nullptr ? name : archive_entry_pathname_utf8(entry)));
    std::string& content = entries[path] = "";
    RETURN_IF_ERROR(ReadData(reader, max_bytes, [&](std::string_view part) {
      content += part;
      return absl::OkStatus();
    }));
  }
  return entries;
}

absl::StatusOr<std::string> PackFolder(const fs::path& folder, std::size_t max_bytes) {
  std::string packed(max_bytes, '\0');
  std::size_t size = 0;
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(),
                                                                       archive_write_free);
  archive_write_set_format_gnutar(writer.get());
  archive_write_open_memory(writer.get(), packed.data(), packed.size(), &size);
  bool fits = true;
  for (const fs::path& file : ListFolder(folder)) {
    if (!fits || IsFolder(file)) continue;
    ASSIGN_OR_RETURN(const std::string content, ReadFile(file, max_bytes));
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), file.filename().c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0600);
    archive_entry_set_size(entry.get(), std::ssize(content));
    fits = archive_write_header(writer.get(), entry.get()) >= ARCHIVE_WARN &&
           archive_write_data(writer.get(), content.data(), content.size()) >= 0;
  }
  if (archive_write_close(writer.get()) == ARCHIVE_OK && fits) return packed.substr(0, size);
  return absl::InvalidArgumentError(
      absl::StrCat(folder.string(), " holds more than the limit of ", max_bytes, " bytes"));
}

absl::StatusOr<std::string> Decompress(std::string_view bytes, std::size_t max_bytes) {
  const Reader reader = NewReader();
  archive_read_support_format_raw(reader.get());
  archive_read_support_format_empty(reader.get());
  if (bytes.empty()) return "";
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) {
    return Malformed(reader);
  }
  archive_entry* entry = nullptr;
  const int outcome = archive_read_next_header(reader.get(), &entry);
  if (outcome == ARCHIVE_EOF) return "";
  if (outcome != ARCHIVE_OK) return Malformed(reader);
  std::string content;
  RETURN_IF_ERROR(ReadData(reader, max_bytes, [&](std::string_view part) {
    content += part;
    return absl::OkStatus();
  }));
  return content;
}

}  // namespace pgresidue
