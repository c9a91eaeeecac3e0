#include "report/patch.h"

#include <map>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "report/format.h"

namespace pgresidue::report {
namespace {

std::string OutcomeWords(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(absl::StripPrefix(name, "OUTCOME_")),
                             {{"_", " "}});
}

std::string More(int left_out) {
  return left_out > 0 ? absl::StrCat("and ", Grouped(left_out), " more (--verbose)\n") : "";
}

Listing OfCoverage(const v1::Coverage& coverage, int most) {
  Listing listing{"Coverage",
                  absl::StrCat(Grouped(coverage.executed_lines()), " of ",
                               Counted(coverage.changed_lines(), "changed line"), " ran"),
                  "Lines that never ran"};
  if (coverage.changed_lines() > 0) {
    // Rounded down, so that 100% means all.
    const int64_t per_mille = int64_t{1000} * coverage.executed_lines() / coverage.changed_lines();
    absl::StrAppend(&listing.summary, " (", per_mille / 10, ".", per_mille % 10, "%)");
  }
  if (!coverage.files_not_counted().empty())
    absl::StrAppend(&listing.summary,
                    "; not counted: ", absl::StrJoin(coverage.files_not_counted(), ", "));
  for (const v1::FileCoverage& file : coverage.files() | std::views::take(most)) {
    listing.rows.emplace_back(file.file(), absl::StrCat(Grouped(file.executed_lines()), " of ",
                                                        Grouped(file.changed_lines())));
  }
  const int shown = std::min(most, coverage.missed_size());
  for (int i = 0; i < shown; ++i) {
    const v1::SourceLine& missed = coverage.missed(i);
    if (i == 0 || missed.file() != coverage.missed(i - 1).file())
      absl::StrAppend(&listing.code, missed.file(), "\n");
    absl::StrAppendFormat(&listing.code, "%7d  %s\n", missed.line(),
                          absl::StripAsciiWhitespace(missed.text()));
  }
  listing.code += More(coverage.changed_lines() - coverage.executed_lines() - shown);
  return listing;
}

Listing OfMutation(const v1::MutationResult& mutation, int most) {
  Listing listing{"Mutants", "", "Survivors", "", "diff"};
  std::map<v1::Mutant::Outcome, int> counts;
  for (const v1::Mutant& mutant : mutation.mutants()) {
    if (++counts[mutant.outcome()] > most || mutant.outcome() != v1::Mutant::OUTCOME_SURVIVED)
      continue;
    absl::StrAppend(&listing.code, "# ", mutant.mistake(), "\n", mutant.diff(), "\n");
  }
  listing.code += More(mutation.survived() - most);
  for (const auto& [outcome, count] : counts)
    absl::StrAppend(&listing.summary, listing.summary.empty() ? "" : ", ", Grouped(count), " ",
                    OutcomeWords(v1::Mutant::Outcome_Name(outcome)));
  absl::StrAppend(&listing.summary, "; ", TimeSpan(mutation.mean_seconds()),
                  " for each that was tried");
  return listing;
}

Listing OfBisection(const v1::BisectionResult& bisection) {
  Listing listing{"Bisection", Counted(bisection.steps_size(), "step"), "What was tried"};
  if (!bisection.candidates().empty())
    absl::StrAppend(&listing.summary, "; the candidates are ",
                    absl::StrJoin(bisection.candidates(), ", "));
  for (const v1::BisectionStep& step : bisection.steps()) {
    absl::StrAppendFormat(&listing.code, "%-8s%s\n",
                          OutcomeWords(v1::BisectionStep::Outcome_Name(step.outcome())),
                          step.name());
    if (!step.reason().empty()) listing.code += Indented(step.reason(), 8);
  }
  return listing;
}

}  // namespace

std::string Diffstat(const v1::ServerDescription& server) {
  constexpr int kPathWidth = 52;
  std::string text;
  for (const v1::AppliedPatch& patch : server.patches()) {
    if (patch.files().empty()) continue;
    absl::StrAppend(&text, patch.name(), "\n");
    for (const v1::FileChange& file : patch.files()) {
      const std::string& path = file.path();
      absl::StrAppendFormat(
          &text, " %-*s | +%d -%d\n", kPathWidth,
          std::ssize(path) > kPathWidth ? "..." + path.substr(path.size() - kPathWidth + 3) : path,
          file.added(), file.removed());
    }
    absl::StrAppend(&text, " ", Counted(patch.files_changed(), "file"), " changed, ",
                    Counted(patch.lines_added(), "insertion"), "(+), ",
                    Counted(patch.lines_removed(), "deletion"), "(-)\n");
  }
  return text;
}

std::vector<Listing> PatchListings(const v1::Run& run, int most) {
  std::vector<Listing> listings;
  if (run.has_coverage()) listings.push_back(OfCoverage(run.coverage(), most));
  if (run.has_mutation()) listings.push_back(OfMutation(run.mutation(), most));
  if (run.has_bisection()) listings.push_back(OfBisection(run.bisection()));
  return listings;
}

}  // namespace pgresidue::report
