#include "jobs/script/findings.h"

#include <algorithm>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/client/crash_log.h"
#include "postgres/cluster/backtrace.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

// A result; if it is long, from shortly before the row where it differs from the other.
std::string Excerpt(std::string_view output, std::string_view other) {
  const std::size_t same = std::ranges::mismatch(output, other).in1 - output.begin();
  if (same < 1000) return ValidUtf8(output, 2000);
  const std::size_t row = output.rfind('\n', same - 1) + 1;
  return "..." + ValidUtf8(output.substr(std::max(row, same - 200)), 2000);
}

void LeaveUndecided(v1::Finding& finding, std::string_view why) {
  finding.set_origin(v1::ORIGIN_UNKNOWN);
  finding.set_fails_run(false);
  finding.set_undecided(true);
  finding.set_origin_reason(absl::StrCat(finding.summary(), ", but ", why));
}

// `symptom` tells this difference from another at the same statement.
v1::Finding& AddFinding(const Plays& plays, v1::JobResult& result, const std::string& property,
                        const Transcript& transcript, std::size_t index,
                        const std::string& symptom) {
  const std::string& sql = transcript[index].sql;
  const auto earlier =
      std::ranges::count(std::span(transcript).first(index), sql, &StatementResult::sql);
  v1::Finding& finding = *result.add_findings();
  finding.set_property(property);
  finding.set_fingerprint(
      "v2-" +
      Sha256(absl::StrJoin({property, sql, absl::StrCat(earlier), WithoutPlaces(symptom)}, "\n"))
          .substr(0, 12));
  finding.add_former_fingerprints(Sha256(property + "\n" + sql).substr(0, 16));
  finding.set_origin(v1::ORIGIN_PATCH);
  finding.set_fails_run(true);
  finding.set_occurrences(1);
  finding.set_attempts(1);
  finding.set_reproduced(1);
  const std::string_view expected = OutputAt(plays.expected.transcript, index);
  const std::string_view seen = OutputAt(plays.seen.transcript, index);
  finding.set_expected(Excerpt(expected, seen));
  finding.set_seen(Excerpt(seen, expected));
  return finding;
}

}  // namespace

void AddCrash(const Plays& plays, bool target_is_private, const KnownList& known,
              v1::JobResult& result) {
  const std::size_t last = plays.seen.transcript.size() - 1;
  v1::Finding& finding = AddFinding(plays, result, "no-crash", plays.seen.transcript, last,
                                    CrashInLog(plays.seen.crash_log));
  AddLog(plays.seen.crash_log, finding);
  finding.set_server_log(LastLines(finding.server_log(), 60));
  if (!plays.has_baseline) finding.set_origin(v1::ORIGIN_UNKNOWN);
  const char* event = plays.seen.timed_out ? "hung" : "ended the session";
  finding.set_summary(absl::StrCat(plays.Place(plays.seen.transcript, last), ": the target ",
                                   plays.seen.crash_log.empty() ? event : "crashed"));
  if (!target_is_private) {
    LeaveUndecided(finding, "only its log can tell whether the network is to blame");
  } else if (plays.has_baseline && !plays.expected.crash_log.empty()) {
    LeaveUndecided(finding, "so did the baseline");
    if (CrashInLog(plays.expected.crash_log) == CrashInLog(plays.seen.crash_log)) {
      finding.set_origin(v1::ORIGIN_BASELINE);
    }
  } else if (absl::StrContains(plays.seen.crash_log, "No space left on device") ||
             CrashInLog(plays.seen.crash_log) == "terminated by signal 9") {
    LeaveUndecided(finding, "the machine ran out of room or killed the process");
  }
  if (FindKnown(known, finding) != nullptr) {
    FallShort(absl::AbortedError("the script stopped at a known crash or hang"),
              *result.mutable_evidence());
  }
}

void AddDifference(const Plays& plays, std::size_t index,
                   const std::vector<Transcript>& target_runs, bool is_confirmed,
                   v1::JobResult& result) {
  const Transcript& transcript =
      index < plays.expected.transcript.size() ? plays.expected.transcript : plays.seen.transcript;
  v1::Finding& finding = AddFinding(plays, result, "same-result", transcript, index,
                                    plays.noise.SteadyPart(plays.expected.transcript, index) +
                                        plays.noise.SteadyPart(plays.seen.transcript, index));
  finding.set_summary(absl::StrCat(plays.Place(transcript, index), ": the baseline gave \"",
                                   OneLine(finding.expected(), 100), "\" and the target \"",
                                   OneLine(finding.seen(), 100), "\""));
  finding.set_attempts(static_cast<int>(target_runs.size()));
  finding.set_reproduced(
      static_cast<int>(std::ranges::count_if(target_runs, [&](const Transcript& run) {
        return plays.noise.Differs(plays.expected.transcript, run, index);
      })));
  if (!is_confirmed) {
    LeaveUndecided(finding,
                   "it may vary by itself: a running server as the baseline runs a script once");
  } else if (finding.reproduced() < finding.attempts()) {
    LeaveUndecided(finding, "only in some runs");
  } else if (plays.HasGlobalTables() && plays.target_globals.is_global &&
             !plays.baseline_globals.is_global) {
    LeaveUndecided(finding, "the baseline makes the script's global tables local ones");
  }
}

bool RepeatsDifference(const Plays& plays, std::size_t index, const Transcript& expected,
                       const Transcript& seen) {
  // The noise is known by the entry's place in the whole script.
  const auto steady = [&](const Transcript& transcript, std::size_t at) {
    if (at >= transcript.size()) return std::string();
    Transcript placed(index + 1);
    placed[index] = transcript[at];
    return placed[index].sql + WithoutPlaces(plays.noise.SteadyPart(placed, index));
  };
  for (std::size_t at = 1; at < std::max(expected.size(), seen.size()); ++at) {
    if (steady(expected, at) == steady(plays.expected.transcript, index) &&
        steady(seen, at) == steady(plays.seen.transcript, index))
      return true;
  }
  return false;
}

bool BlameBaseline(const Plays& plays, std::size_t index, const Watch& ours, const Watch& theirs,
                   v1::JobResult& result) {
  using Kind = ScriptViolation::Kind;
  v1::Finding& finding = *result.mutable_findings()->rbegin();
  const Transcript& repaired = theirs.playback.transcript;
  const bool is_mended = !plays.noise.Differs(repaired, plays.seen.transcript, index);
  const ScriptViolation* cause = nullptr;
  bool is_sure = false;
  for (const ScriptViolation& each : theirs.violations) {
    if (each.first_entry > index || std::ranges::count(ours.violations, each) > 0) continue;
    const bool is_error = each.kind == Kind::kInternalError;
    is_sure = is_error ? each.entry == index && !IsError(OutputAt(plays.seen.transcript, index))
                       : is_mended;
    // No repair undoes an error, or reaches into the transaction before it.
    if (is_sure || (is_error ? each.entry < index : index <= each.entry)) cause = &each;
    if (is_sure) break;
  }
  if (cause == nullptr || finding.undecided()) return false;
  const std::string violation =
      absl::StrCat("the baseline breaks ", cause->property(), " at ",
                   plays.Place(repaired, cause->entry), " and the target does not");
  if (!is_sure) {
    LeaveUndecided(finding, violation + ", which may be why");
    return false;
  }
  finding.set_origin(v1::ORIGIN_BASELINE);
  finding.set_fails_run(false);
  absl::StrAppend(finding.mutable_summary(), ", since ", violation);
  v1::ScriptEvidence& evidence = *result.mutable_evidence()->mutable_script();
  if (evidence.baseline_violation().empty()) evidence.set_baseline_violation(violation);
  return true;
}

void AddViolations(const Plays& plays, const Watch& ours, const std::optional<Watch>& theirs,
                   v1::JobResult& result) {
  using Kind = ScriptViolation::Kind;
  const Transcript& transcript = ours.playback.transcript;
  for (const ScriptViolation& violation : ours.violations) {
    // A script can ask for such an error. One that the baseline lacks is a difference.
    if (violation.kind == Kind::kInternalError) continue;
    const std::string subject = ValidUtf8(violation.subject);
    v1::Finding& finding =
        AddFinding(plays, result, violation.property(), transcript, violation.entry, subject);
    finding.clear_former_fingerprints();
    const bool has_left = violation.kind == Kind::kLeftObjects;
    finding.set_summary(absl::StrCat(
        plays.Place(transcript, violation.entry), ": ",
        has_left ? "the session then ended and left temporary objects behind: " : "", subject,
        violation.kind == Kind::kKeptRows     ? " kept rows past the end of the transaction"
        : violation.kind == Kind::kSharedRows ? " has rows that all sessions share"
                                              : ""));
    finding.set_expected(has_left ? "no objects" : "no rows");
    finding.set_seen(has_left ? subject : "rows in " + subject);
    if (!theirs) {
      finding.set_origin(v1::ORIGIN_UNKNOWN);
    } else if (std::ranges::count(theirs->violations, violation) > 0) {
      finding.set_origin(v1::ORIGIN_BASELINE);
      finding.set_fails_run(false);
    }
  }
}

}  // namespace pgresidue
