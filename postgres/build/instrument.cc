#include "postgres/build/instrument.h"

#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "base/files.h"
#include "base/tools.h"
#include "postgres/build/make.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// Most of PostgreSQL's own code for temporary tables is in these.
constexpr auto kTemporaryTableFiles = std::to_array<std::string_view>(
    {"src/backend/catalog/heap.c", "src/backend/catalog/namespace.c",
     "src/backend/catalog/storage.c", "src/backend/commands/tablecmds.c",
     "src/backend/storage/buffer/localbuf.c"});

// It gets the callback, and so cannot itself be traced.
constexpr std::string_view kMainFile = "src/backend/main/main.c";

// Without the variables, as when someone runs the install by hand, nothing is written anywhere.
constexpr std::string_view kCallback = R"(
#include <fcntl.h>
#include <sys/mman.h>

static struct { unsigned logged, log[$0]; unsigned char wanted[$1]; } *pgresidue_edges;
extern char __executable_start;
void __sanitizer_cov_trace_pc(void);

void __sanitizer_cov_trace_pc(void) {
  size_t slot = (size_t) ((char *) __builtin_return_address(0) - &__executable_start) / $2;
  if (!pgresidue_edges || slot >= $1 || !pgresidue_edges->wanted[slot]) return;
  pgresidue_edges->wanted[slot] = 0;
  pgresidue_edges->log[__sync_fetch_and_add(&pgresidue_edges->logged, 1) % $0] = slot;
}

__attribute__((constructor)) static void pgresidue_map_edges(void) {
  int file = open(getenv("$3") ? getenv("$3") : "", O_RDWR);
  void *map = mmap(NULL, sizeof *pgresidue_edges, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (map != MAP_FAILED) pgresidue_edges = map;
  if (file >= 0) close(file);
  setenv("GCOV_PREFIX", "/dev/null", 0);
  setenv("GCOV_ERROR_FILE", "/dev/null", 0);
}
)";

// Slots, each with its address.
using Slots = std::map<uint64_t, uint64_t>;

// Those whose code comes from a changed line, or leads straight to such code.
absl::StatusOr<std::set<uint64_t>> ChangedSlots(const Slots& slots,
                                                const Instrumentation& instrumentation,
                                                const fs::path& program) {
  constexpr int kSlotsBefore = 6;
  std::string addresses;
  for (const auto& [slot, address] : slots) absl::StrAppend(&addresses, absl::Hex(address), "\n");
  ASSIGN_OR_RETURN(const fs::path addr2line, FindCompilerTool("addr2line"));
  ASSIGN_OR_RETURN(
      const ProcessResult places,
      RunProcess({{addr2line, "--basenames", "--exe=" + program.string()}, CleanEnvironment()},
                 {.input = addresses, .separate_errors = true}));
  std::set<uint64_t> changed;
  auto slot = slots.begin();
  for (const std::string_view line : absl::StrSplit(places.output, '\n')) {
    if (slot == slots.end()) break;
    const std::pair<std::string, std::string> place = absl::StrSplit(line, ':');
    const auto file = instrumentation.changed_lines.find(place.first);
    if (file != instrumentation.changed_lines.end() &&
        file->second.contains(LeadingNumber(place.second.c_str()))) {
      for (int back = 0; back <= kSlotsBefore; ++back) changed.insert(slot->first - back);
    }
    ++slot;
  }
  return changed;
}

// The text of kTracedFile.
absl::StatusOr<std::string> TracedCode(const Instrumentation& instrumentation,
                                       const fs::path& program) {
  const std::map<std::string, Interest>& functions = instrumentation.functions;
  ASSIGN_OR_RETURN(const fs::path nm, FindCompilerTool("nm"));
  ASSIGN_OR_RETURN(
      const std::string symbols,
      RunChecked({{nm, "--portability", "--radix=d", "--numeric-sort", "--defined-only", program},
                  CleanEnvironment()},
                 "nm"));
  std::set<uint64_t> traced;
  Slots of_changed_functions;
  uint64_t start = 0;
  for (const std::string_view line : absl::StrSplit(symbols, '\n')) {
    std::string name;
    std::string type;
    uint64_t address = 0;
    uint64_t size = 0;
    std::istringstream(std::string(line)) >> name >> type >> address >> size;
    if (name == "__executable_start") start = address;
    // The compiler names the parts of a function like "name.cold".
    const auto function = functions.find(name.substr(0, name.find('.')));
    if (function == functions.end() || (type != "t" && type != "T")) continue;
    for (uint64_t at = address; at < address + size; at += EdgeMap::kSlotBytes) {
      const uint64_t slot = (at - start) / EdgeMap::kSlotBytes;
      traced.insert(slot);
      if (function->second == Interest::kChanged) of_changed_functions[slot] = at;
    }
  }
  ASSIGN_OR_RETURN(const std::set<uint64_t> changed,
                   ChangedSlots(of_changed_functions, instrumentation, program));
  const auto interest = [&](uint64_t slot) {
    if (!traced.contains(slot)) return Interest::kNone;
    return changed.contains(slot) ? Interest::kChanged : Interest::kTemporaryTables;
  };
  std::string stretches;
  for (const uint64_t slot : traced) {
    if (interest(slot - 1) != interest(slot)) absl::StrAppend(&stretches, slot, " ");
    if (interest(slot + 1) != interest(slot))
      absl::StrAppend(&stretches, slot, " ", static_cast<int>(interest(slot)), "\n");
  }
  return stretches;
}

}  // namespace

std::map<std::string, Interest> FunctionsOfInterest(std::string_view text,
                                                    const std::set<int>& changed_lines) {
  static const RE2 heading(R"(^(?:\w[\w \t*]*[ \t*])?(\w+) *\()", RE2::Latin1);
  static const RE2 temporary(
      R"(_TEMP\b|[a-z]Temp[A-Z]|LocalBuf|on_?commit|OnCommit|ONCOMMIT|[tT]runcate)", RE2::Latin1);
  std::map<std::string, Interest> functions;
  std::string name;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    RE2::PartialMatch(line, heading, &name);
    const bool is_changed = changed_lines.contains(++number);
    if (name.empty()) continue;
    if (is_changed) {
      functions[name] = Interest::kChanged;
    } else if (RE2::PartialMatch(line, temporary)) {
      functions.emplace(name, Interest::kTemporaryTables);
    }
    if (line.starts_with('}') || (line.ends_with(");") && line.starts_with("static ")))
      name.clear();
  }
  return functions;
}

absl::StatusOr<Instrumentation> Instrument(const fs::path& tree,
                                           const std::vector<ChangedFile>& changes) {
  Instrumentation made;
  const auto append_to = [&](std::string_view path, std::string_view ending) -> absl::Status {
    made.rewritten.emplace(path);
    ASSIGN_OR_RETURN(const std::string text, ReadFile(tree / path));
    return WriteFile(tree / path, absl::StrCat(text, "\n", ending, "\n"));
  };
  std::map<std::string, std::set<int>> to_trace;
  // A mark makes a file differ from itself as it is otherwise compiled, so it is compiled again.
  for (const ChangedFile& file : changes) {
    if (!file.IsServerUnit()) continue;
    made.counted.push_back(file.path);
    RETURN_IF_ERROR(append_to(file.path, "/* Compiled with counters. */"));
    if (file.path.starts_with("src/backend/") && file.path.ends_with(".c") &&
        file.path != kMainFile) {
      std::set<int>& lines = to_trace[file.path] = file.lines;
      // What is left around a deletion is what shows it.
      for (const int line : file.after_deletions) lines.insert({line - 1, line, line + 1});
      made.changed_lines[fs::path(file.path).filename()].insert(lines.begin(), lines.end());
    }
  }
  if (made.counted.empty() || !Exists(tree / kMainFile)) return made;
  for (const std::string_view path : kTemporaryTableFiles) {
    if (Exists(tree / path)) to_trace[std::string(path)];
  }
  for (const auto& [path, lines] : to_trace) {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(tree / path));
    for (const auto& [name, interest] : FunctionsOfInterest(text, lines))
      made.functions[name] = std::max(made.functions[name], interest);
    made.traced.push_back(path);
    RETURN_IF_ERROR(append_to(path, "/* Compiled with tracing. */"));
  }
  RETURN_IF_ERROR(
      append_to(kMainFile, absl::Substitute(kCallback, EdgeMap::kLogLength, EdgeMap::kSlots,
                                            EdgeMap::kSlotBytes, kEdgesVariable)));
  return made;
}

absl::Status InstallInstrumentation(const Instrumentation& instrumentation, const fs::path& tree,
                                    const fs::path& install) {
  const fs::path share = install / "share/postgresql";
  for (fs::path notes : instrumentation.counted) {
    if (Exists(tree / notes.replace_extension("gcno")))
      RETURN_IF_ERROR(Copy(tree / notes, share / kNotesFolder / notes));
  }
  if (instrumentation.traced.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string slots, TracedCode(instrumentation, install / "bin/postgres"));
  RETURN_IF_ERROR(WriteFile(share / kTracedFile, slots));
  fs::permissions(share / kTracedFile, fs::perms::others_read, fs::perm_options::add);
  return absl::OkStatus();
}

}  // namespace pgresidue
