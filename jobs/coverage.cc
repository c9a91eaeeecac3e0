#include "jobs/coverage.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "verifier/search/verify.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

constexpr int kMostMissedLines = 2000;
constexpr size_t kMostMarkedBytes = 2 << 20;

// Adds the file's changed lines to the coverage, and returns them as a record of lcov's format.
std::string AddFile(const ChangedFile& file, const std::map<int, LineCount>& counts,
                    v1::Coverage& coverage) {
  const std::vector<std::string_view> text = absl::StrSplit(file.text, '\n');
  std::string record = absl::StrCat("SF:", file.path, "\n");
  v1::FileCoverage own;
  own.set_file(ValidUtf8(file.path));
  int found = 0;
  int hit = 0;
  for (const auto& [line, count] : counts) {
    if (!file.lines.contains(line)) continue;
    absl::StrAppend(&record, "DA:", line, ",", count.runs, "\n");
    for (size_t i = 0; i < count.branches.size(); ++i) {
      absl::StrAppend(&record, "BRDA:", line, ",0,", i, ",",
                      count.runs == 0 ? "-" : absl::StrCat(count.branches[i]), "\n");
    }
    ++found;
    if (count.runs > 0) {
      ++hit;
      continue;
    }
    own.add_missed_lines(line);
    if (coverage.missed_size() < kMostMissedLines) {
      v1::SourceLine& missed = *coverage.add_missed();
      missed.set_file(ValidUtf8(file.path));
      missed.set_line(line);
      missed.set_text(ValidUtf8(text[line - 1], 300));
    }
  }
  coverage.set_changed_lines(coverage.changed_lines() + found);
  coverage.set_executed_lines(coverage.executed_lines() + hit);
  if (found == 0) return "";
  own.set_changed_lines(found);
  own.set_executed_lines(hit);
  *coverage.add_files() = std::move(own);
  return absl::StrCat(record, "LF:", found, "\nLH:", hit, "\nend_of_record\n");
}

// The changed lines among their neighbours: "!" starts one that never ran, and "+" any other.
std::string MarkedLines(const ChangedFile& file, const std::map<int, LineCount>& counts) {
  constexpr int kContext = 3;
  std::string marked = absl::StrCat("=== ", file.path, "\n");
  int number = 0;
  int last_shown = 0;
  for (const std::string_view line : absl::StrSplit(file.text, '\n')) {
    const auto near = file.lines.lower_bound(++number - kContext);
    if (near == file.lines.end() || *near > number + kContext) continue;
    if (last_shown != 0 && last_shown != number - 1) marked += "...\n";
    last_shown = number;
    const bool is_missed = counts.contains(number) && counts.at(number).runs == 0;
    absl::StrAppendFormat(&marked, "%c%6d  %s\n",
                          !file.lines.contains(number) ? ' '
                          : is_missed                  ? '!'
                                                       : '+',
                          number, line);
  }
  return marked;
}

}  // namespace

absl::Status ProvisionCounted(Job& job, const v1::Verification& options) {
  const Variation variation{
      .must_count =
          options.coverage() || options.require_coverage() != 0 || !options.cover_files().empty(),
      .whole_files = {options.cover_files().begin(), options.cover_files().end()}};
  ASSIGN_OR_RETURN(job.sides, Provision(job.spec.subject(), /*assertions=*/true, job.cache,
                                        job.reporter, variation));
  return absl::OkStatus();
}

absl::StatusOr<v1::JobResult> VerifyAndCount(Job& job, const v1::Verification& options,
                                             Counts* counts) {
  Reporter& reporter = job.reporter;
  ASSIGN_OR_RETURN(v1::JobResult result,
                   Verify(options, job.spec.subject(), job.sides, reporter, job.cache));
  if (job.sides.target->changes() == nullptr) return result;
  reporter.Phase("reading the counts", std::nullopt);
  absl::StatusOr<Counts> read = ReadCounts(*job.sides.target->plan());
  if (!read.ok()) {
    if (result.evidence().shortfall().empty()) FallShort(read.status(), *result.mutable_evidence());
    return result;
  }
  v1::Coverage& coverage = *result.mutable_coverage();
  std::string lcov = "TN:\n";
  std::string marked;
  for (const ChangedFile& file : *job.sides.target->changes()) {
    // A header that only declares has nothing to count.
    if (!read->contains(file.path) && !file.path.ends_with(".h"))
      coverage.add_files_not_counted(ValidUtf8(file.path));
    lcov += AddFile(file, (*read)[file.path], coverage);
    marked += MarkedLines(file, (*read)[file.path]);
  }
  reporter.Artifact("coverage.info", lcov);
  reporter.Artifact("changes.txt", ValidUtf8(marked, kMostMarkedBytes));
  if (counts != nullptr) *counts = *std::move(read);
  return result;
}

}  // namespace pgresidue
