#include "jobs/script/evidence.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "base/tools.h"
#include "jobs/script/purpose.h"

namespace pgresidue {
namespace {

constexpr int kMostErrorsShown = 5;

bool HasError(const StatementResult& result) { return IsError(result.output); }

void CountAttempts(const Plays& plays, v1::JobResult& result) {
  const Transcript& transcript = plays.expected.transcript;
  v1::ScriptEvidence& evidence = *result.mutable_evidence()->mutable_script();
  evidence.set_statements(static_cast<int>(transcript.size()) - 1);
  evidence.set_stopped_early(plays.expected.exit_code != 0);
  for (std::size_t index = 1; index < transcript.size(); ++index) {
    const bool failed = HasError(transcript[index]);
    if (!failed && !plays.noise.IsWhollyMarked(index))
      evidence.set_compared(evidence.compared() + 1);
    for (const std::string_view purpose : PurposesOf(transcript[index].sql)) {
      v1::Attempts& attempts = (*evidence.mutable_attempts())[purpose];
      attempts.set_run(attempts.run() + 1);
      attempts.set_failed(attempts.failed() + (failed ? 1 : 0));
    }
    if (!failed || !IsError(OutputAt(plays.seen.transcript, index))) continue;
    evidence.set_shared_errors(evidence.shared_errors() + 1);
    if (evidence.shared_errors() > kMostErrorsShown) continue;
    const std::string error = absl::StrCat(plays.Place(transcript, index), ": ",
                                           OneLine(WithoutPlaces(transcript[index].output), 200));
    if (evidence.shared_errors() == 1) evidence.set_first_shared_error(error);
    result.add_notices((plays.has_baseline ? "Both servers failed at " : "The server failed at ") +
                       error);
  }
  if (!plays.HasGlobalTables()) return;
  if (!plays.target_globals.is_global) evidence.add_global_tables_made_local("target");
  if (plays.has_baseline && !plays.baseline_globals.is_global)
    evidence.add_global_tables_made_local("baseline");
}

void NoteWhatWasNotCompared(const Plays& plays, v1::JobResult& result) {
  const Transcript& transcript = plays.expected.transcript;
  if (const std::vector<std::size_t> noisy = plays.noise.entries(); !noisy.empty()) {
    result.add_notices(absl::StrCat(
        "Output that varies between runs on one server was not compared (results: ", noisy.size(),
        "), first at ", plays.Place(transcript, std::min(noisy[0], transcript.size() - 1)), "."));
  }
  for (const char* command : {"\\o ", "\\out "}) {
    if (absl::StrContains("\n" + plays.scripts.AllText(), absl::StrCat("\n", command))) {
      result.add_notices("Results that the script sends to a file with \\o were not compared.");
    }
  }
}

}  // namespace

absl::Status CheckFirstRun(const Plays& plays, std::string_view side) {
  const std::string& name = plays.scripts.files[0].name;
  const Transcript& transcript = plays.expected.transcript;
  for (const StatementResult& entry : transcript) {
    for (const std::string_view line : absl::StrSplit(entry.output, '\n')) {
      if (line.starts_with("psql:") && absl::StrContains(line, ": error: ") &&
          line.ends_with("No such file or directory")) {
        return absl::InvalidArgumentError(
            absl::StrCat(ValidUtf8(line, 400),
                         "; a script is sent with the files that its \\i and \\ir name without "
                         "variables, and can read others only "
                         "by their absolute paths on the service's host"));
      }
    }
  }
  if (plays.expected.output_overflowed) {
    return absl::InvalidArgumentError(name + " prints more than the limit of 64 MB");
  }
  if (plays.expected.timed_out || plays.expected.exit_code == 2) {
    return absl::UnavailableError(
        absl::StrCat("the ", side, " ",
                     plays.expected.timed_out ? "was still running after the limit of 10 minutes"
                     : plays.expected.crash_log.empty() ? "lost its connection"
                                                        : "crashed",
                     " at ", plays.Place(transcript, transcript.size() - 1), ": ",
                     ValidUtf8(LastLines(transcript.back().output, 5), 1000)));
  }
  const auto has_sql = [](const StatementResult& entry) {
    return !entry.output.empty() && entry.sql.find_first_not_of("; \n") != std::string::npos;
  };
  if (std::ranges::none_of(transcript, has_sql)) {
    return absl::InvalidArgumentError(name + " has no SQL statement with a result to compare");
  }
  return absl::OkStatus();
}

void RecordEvidence(const Plays& plays, v1::JobResult& result) {
  CountAttempts(plays, result);
  if (plays.has_baseline) NoteWhatWasNotCompared(plays, result);
}

}  // namespace pgresidue
