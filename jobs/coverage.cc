#include "jobs/coverage.h"

#include "absl/strings/str_split.h"
#include "base/text.h"
#include "verifier/search/verify.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

constexpr int kMostMissedLines = 2000;

// Adds the file's changed lines to the coverage, and returns them as a record of lcov's format.
std::string AddFile(const ChangedFile& file, const std::map<int, LineCount>& counts,
                    v1::Coverage& coverage) {
  const std::vector<std::string_view> text = absl::StrSplit(file.text, '\n');
  std::string record = absl::StrCat("SF:", file.path, "\n");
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
    } else if (coverage.missed_size() < kMostMissedLines) {
      v1::SourceLine& missed = *coverage.add_missed();
      missed.set_file(ValidUtf8(file.path));
      missed.set_line(line);
      missed.set_text(ValidUtf8(text[line - 1], 300));
    }
  }
  coverage.set_changed_lines(coverage.changed_lines() + found);
  coverage.set_executed_lines(coverage.executed_lines() + hit);
  return found == 0 ? "" : absl::StrCat(record, "LF:", found, "\nLH:", hit, "\nend_of_record\n");
}

}  // namespace

absl::StatusOr<v1::JobResult> VerifyAndCount(Job& job, const v1::Verification& options,
                                             const std::vector<ChangedFile>& changes,
                                             Reporter& reporter, Counts* counts) {
  Variation variation;
  for (const ChangedFile& file : changes) {
    if (file.IsServerUnit()) variation.instruments.counted.push_back(file.path);
  }
  ASSIGN_OR_RETURN(job.sides, Provision(job.spec.subject(), /*assertions=*/true, job.cache,
                                        reporter, variation));
  ASSIGN_OR_RETURN(v1::JobResult result,
                   Verify(options, job.spec.subject(), job.sides, reporter, job.cache));
  reporter.Phase("reading the counts", std::nullopt);
  absl::StatusOr<Counts> read = ReadCounts(*job.sides.target->plan());
  if (!read.ok()) {
    if (result.evidence().shortfall().empty()) FallShort(read.status(), *result.mutable_evidence());
    return result;
  }
  v1::Coverage& coverage = *result.mutable_coverage();
  std::string lcov = "TN:\n";
  for (const ChangedFile& file : changes) {
    // A header that only declares has nothing to count.
    if (!read->contains(file.path) && !file.path.ends_with(".h"))
      coverage.add_files_not_counted(ValidUtf8(file.path));
    lcov += AddFile(file, (*read)[file.path], coverage);
  }
  reporter.Artifact("coverage.info", lcov);
  if (counts != nullptr) *counts = *std::move(read);
  return result;
}

}  // namespace pgresidue
