#include "server/scheduler/usage.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// Empty if the process has gone.
std::string ProcessFile(pid_t process, std::string_view name) {
  return ReadFile(absl::StrCat("/proc/", process, "/", name)).value_or("");
}

// The number in a line of words; 0 if it is not there.
std::int64_t NumberAt(std::string_view line, std::size_t index) {
  const std::vector<std::string_view> words = absl::StrSplit(line, ' ');
  std::int64_t number = 0;
  return index < words.size() && absl::SimpleAtoi(words[index], &number) ? number : 0;
}

std::int64_t PrivateMemory(pid_t process) {
  const std::string pages = ProcessFile(process, "statm");
  return (NumberAt(pages, 1) - NumberAt(pages, 2)) * sysconf(_SC_PAGESIZE);
}

std::int64_t FolderSize(const fs::path& folder) {
  std::int64_t bytes = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    struct stat status = {};
    if (lstat(entry->path().c_str(), &status) == 0) bytes += status.st_blocks * 512;
  }
  return bytes;
}

}  // namespace

std::vector<pid_t> WithDescendants(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    pid_t process = 0;
    if (!absl::SimpleAtoi(entry->path().filename().string(), &process)) continue;
    const std::string stat = ProcessFile(process, "stat");
    const std::size_t name_end = stat.rfind(')');
    if (name_end != std::string::npos)
      children.emplace(NumberAt(stat.substr(name_end), 2), process);
  }
  std::vector<pid_t> family = {root};
  for (std::size_t i = 0; i < family.size(); ++i) {
    while (const auto child = children.extract(family[i])) family.push_back(child.mapped());
  }
  return family;
}

fs::path DataFolder(pid_t process) {
  const std::vector<std::string> words = absl::StrSplit(ProcessFile(process, "cmdline"), '\0');
  const auto option = std::ranges::find(words, "-D");
  if (fs::path(words[0]).filename() != "postgres" || words.end() - option < 2) return {};
  return option[1];
}

bool HasStoppedPart(pid_t root) {
  const std::string name = ProcessFile(root, "comm");
  return std::ranges::any_of(WithDescendants(root), [&](pid_t process) {
    return absl::StrContains(ProcessFile(process, "stat"), ") T ") &&
           ProcessFile(process, "comm") == name;
  });
}

Usage MeasureUsage(pid_t root) {
  Usage usage;
  std::set<fs::path> folders;
  for (const pid_t process : WithDescendants(root)) {
    usage.memory_bytes += PrivateMemory(process);
    if (const fs::path folder = DataFolder(process); folder.is_absolute()) folders.insert(folder);
  }
  for (const fs::path& folder : folders) usage.disk_bytes += FolderSize(folder);
  return usage;
}

}  // namespace pgresidue
