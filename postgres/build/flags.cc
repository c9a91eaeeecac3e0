#include "postgres/build/flags.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

using std::operator""s;

// Three quarters of the server's time in a search, by a profile of 18. A release that lacks one of
// these files is only slower.
constexpr std::string_view kHotFiles =
    "$(addprefix src/backend/,access/common/heaptuple access/common/indextuple "
    "access/common/tupdesc access/heap/heapam access/heap/heapam_handler "
    "access/heap/heapam_visibility access/index/genam access/index/indexam "
    "access/nbtree/nbtcompare access/nbtree/nbtpage access/nbtree/nbtpreprocesskeys "
    "access/nbtree/nbtree access/nbtree/nbtsearch access/nbtree/nbtutils "
    "access/transam/xloginsert executor/execTuples main/main nodes/list "
    "storage/buffer/buf_table storage/buffer/bufmgr storage/buffer/localbuf storage/lmgr/lock "
    "storage/lmgr/lwlock storage/page/bufpage storage/page/checksum utils/activity/pgstat_io "
    "utils/cache/catcache utils/cache/inval utils/cache/relcache utils/cache/syscache "
    "utils/fmgr/fmgr utils/hash/dynahash utils/mmgr/aset utils/mmgr/mcxt utils/resowner/resowner "
    "utils/time/snapmgr) src/common/hashfn_srv src/port/pg_crc32c%";

// Where a commit's mistakes are debugged: these keep their variables, and the rest only its lines.
constexpr std::string_view kDebuggedFolders =
    "$(addprefix src/backend/,access/heap access/transam catalog commands storage/%)";

std::string IfCompiling(std::string_view stems, std::string_view then, std::string_view otherwise) {
  return absl::StrCat("$(if $(filter ", stems, ",$(subdir)/$(basename $@)),", then, ",", otherwise,
                      ")");
}

}  // namespace

std::string FlagsForSearches(const std::vector<std::string>& changed) {
  // Any other character could mean something to make. A command has room for so many names.
  static const RE2 plain_source(R"(([\w/-]+)\.[cly])");
  constexpr size_t kMostBytes = 50'000;
  std::string stems;
  for (const std::string& path : changed) {
    if (std::string stem; RE2::FullMatch(path, plain_source, &stem) && stems.size() < kMostBytes)
      absl::StrAppend(&stems, " ", stem);
  }
  const std::string cold =
      absl::StrCat("-O0 $(if $(filter ", kDebuggedFolders, ",$(subdir)),,-g1)");
  return IfCompiling(kHotFiles, "-O2", IfCompiling(stems, "", cold)) + " ";
}

std::string InstrumentingFlags(const Instrumentation& instrumentation, bool optimizes) {
  if (instrumentation.counted.empty()) return "";
  const auto stems = [](const std::vector<std::string>& paths) {
    return absl::StrCat("$(basename ", absl::StrJoin(paths, " "), ")");
  };
  // An inlined function's lines and edges would pass for its caller's.
  const std::string level =
      (optimizes ? "-O1 "s : ""s) + "-fno-early-inlining -fno-inline-functions-called-once";
  return absl::StrCat(
      "$(if $(filter %.o,$@),",
      IfCompiling(stems(instrumentation.counted), "--coverage " + level, ""), " ",
      IfCompiling(stems(instrumentation.traced), "-fsanitize-coverage=trace-pc", ""),
      // libpq refuses to be linked with anything that calls exit().
      ",$(if $(filter src/backend% src/pl% contrib%,$(subdir)),--coverage -u __gcov_dump))");
}

}  // namespace pgresidue
