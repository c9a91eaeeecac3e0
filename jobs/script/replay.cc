#include "jobs/script/replay.h"

#include <algorithm>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/sha256.h"
#include "base/text.h"
#include "base/tools.h"
#include "jobs/script/global_tables.h"
#include "jobs/script/player.h"
#include "jobs/script/purpose.h"
#include "postgres/client/crash_log.h"
#include "postgres/client/psql.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxScriptBytes = std::size_t{16} << 20;
constexpr milliseconds kBaselineTimeout = std::chrono::minutes(10);
// A coin toss survives this many more runs on each side once in 2^18 scripts.
constexpr int kConfirmations = 8;
constexpr int kMostErrorsShown = 5;
constexpr milliseconds kConfirmationBudget = std::chrono::minutes(2);

std::string OneLine(std::string_view text, std::size_t limit) {
  return ValidUtf8(
      absl::StrJoin(
          absl::StrSplit(text.substr(0, 4096), absl::ByAnyChar(" \t\n"), absl::SkipEmpty()), " "),
      limit);
}

// A result; if it is long, from shortly before the row where it differs from the other.
std::string Excerpt(std::string_view output, std::string_view other) {
  const std::size_t same = std::ranges::mismatch(output, other).in1 - output.begin();
  if (same < 1000) return ValidUtf8(output, 2000);
  const std::size_t row = output.rfind('\n', same - 1) + 1;
  return "..." + ValidUtf8(output.substr(std::max(row, same - 200)), 2000);
}

bool IsDiskFull(std::string_view text) {
  return absl::StrContains(text, "No space left on device");
}

bool HasError(const StatementResult& result) { return IsError(result.output); }

// Without the script's name and line numbers, which psql puts before each message.
std::string WithoutPlaces(std::string output) {
  static const RE2 place(R"((?m)^psql:.*?:\d+: )", RE2::Latin1);
  RE2::GlobalReplace(&output, place, "");
  return output;
}

class Comparison {
 public:
  Comparison(std::string name, std::string script, Reporter& reporter)
      : name_(std::move(name)), script_(std::move(script)), reporter_(reporter) {}

  absl::StatusOr<v1::JobResult> Run(const Sides& sides,
                                    const std::vector<std::string>& session_sql) {
    *result_.mutable_target() = sides.target->description();
    *result_.mutable_baseline() = sides.baseline->description();
    ASSIGN_OR_RETURN(baseline_, sides.baseline->Start());
    ASSIGN_OR_RETURN(target_, sides.target->Start());
    Player::Options options = {
        name_, script_, session_sql,
        Toolchain().empty() ? baseline_->psql() : FindTool("psql").value_or("")};
    if (!GlobalKeywordIn(script_).empty()) {
      ASSIGN_OR_RETURN(baseline_globals_, ProbeGlobalSupport(*baseline_, options));
      ASSIGN_OR_RETURN(target_globals_, ProbeGlobalSupport(*target_, options));
      if (!target_globals_.connection_options.empty()) {
        Note("The script has global temporary tables, so its sessions load their extension.");
      }
    }
    ASSIGN_OR_RETURN(Player player, Player::Create(std::move(options)));
    player_.emplace(std::move(player));

    reporter_.Phase("running the script on the baseline", std::nullopt);
    ASSIGN_OR_RETURN(expected_, Play(*baseline_, kBaselineTimeout));
    RETURN_IF_ERROR(CheckBaseline());
    reporter_.Phase("running the script on the target", std::nullopt);
    ASSIGN_OR_RETURN(seen_, Play(*target_, TargetTimeout()));
    if (!seen_.crash_log.empty() || seen_.timed_out || seen_.exit_code == 2) {
      ReportCrash();
    } else {
      RETURN_IF_ERROR(Compare());
    }
    RecordEvidence();
    NoteWhatWasNotCompared();
    for (const v1::Finding& finding : result_.findings()) reporter_.Found(finding);
    return result_;
  }

 private:
  milliseconds TargetTimeout() const {
    return std::chrono::minutes(1) + std::min(10 * expected_.duration, 2 * kBaselineTimeout);
  }

  void Note(const std::string& text) { result_.add_notices(text); }

  absl::StatusOr<Playback> Play(Server& server, milliseconds timeout) const {
    const GlobalSupport& globals = &server == target_.get() ? target_globals_ : baseline_globals_;
    return player_->Play(server, timeout, globals.connection_options);
  }

  static void LeaveUndecided(v1::Finding& finding, std::string_view why) {
    finding.set_origin(v1::ORIGIN_UNKNOWN);
    finding.set_fails_run(false);
    finding.set_undecided(true);
    finding.set_origin_reason(absl::StrCat(finding.summary(), ", but ", why));
  }

  std::string Place(const Transcript& transcript, std::size_t index) const {
    if (index == 0) return name_ + ", before the first statement";
    return absl::StrCat(name_, " line ", LineOf(transcript, index, script_), " (",
                        OneLine(transcript[index].sql, 120), ")");
  }

  absl::Status CheckBaseline() const {
    const Transcript& transcript = expected_.transcript;
    for (const StatementResult& entry : transcript) {
      for (const std::string_view line : absl::StrSplit(entry.output, '\n')) {
        if (line.starts_with("psql:") && absl::StrContains(line, ": error: ") &&
            line.ends_with("No such file or directory")) {
          return absl::InvalidArgumentError(
              absl::StrCat(ValidUtf8(line, 400),
                           "; the script is sent alone, so it can read other files only "
                           "by their absolute paths on the service's host"));
        }
      }
    }
    if (expected_.output_overflowed) {
      return absl::InvalidArgumentError(name_ + " prints more than the limit of 64 MB");
    }
    if (expected_.timed_out || expected_.exit_code == 2) {
      return absl::UnavailableError(
          absl::StrCat("the baseline ",
                       expected_.timed_out ? "was still running after the limit of 10 minutes"
                       : expected_.crash_log.empty() ? "lost its connection"
                                                     : "crashed",
                       " at ", Place(transcript, transcript.size() - 1), ": ",
                       ValidUtf8(LastLines(transcript.back().output, 5), 1000)));
    }
    const auto has_sql = [](const StatementResult& entry) {
      return !entry.output.empty() && entry.sql.find_first_not_of("; \n") != std::string::npos;
    };
    if (std::ranges::none_of(transcript, has_sql)) {
      return absl::InvalidArgumentError(name_ + " has no SQL statement with a result to compare");
    }
    return absl::OkStatus();
  }

  // Runs the script again on new data. Using up some OIDs and transaction numbers first makes
  // results that depend on them show as noise.
  absl::StatusOr<Playback> PlayAgain(Server& server, int round) const {
    RETURN_IF_ERROR(server.Renew());
    const absl::Status shifted = ExecuteSql(
        server.parameters(),
        absl::StrCat("SELECT lo_unlink(lo_create(0)) FROM generate_series(1, ", 101 + round, ")"));
    if (!absl::IsInvalidArgument(shifted)) RETURN_IF_ERROR(shifted);  // It may be read-only.
    return Play(server, TargetTimeout());
  }

  absl::Status Compare() {
    const bool can_repeat = baseline_->is_private() || target_->is_private();
    const auto deadline = std::chrono::steady_clock::now() + kConfirmationBudget;
    std::vector<Transcript> target_runs = {seen_.transcript};
    std::optional<std::size_t> index;
    for (int round = 0; can_repeat; ++round) {
      reporter_.Phase("running the script again to tell differences from noise", std::nullopt);
      ASSIGN_OR_RETURN(const Playback again,
                       PlayAgain(baseline_->is_private() ? *baseline_ : *target_, round));
      if (again.timed_out || again.exit_code == 2) {
        return absl::UnavailableError("the script did not run to its end when it was repeated");
      }
      noise_.Learn(baseline_->is_private() ? expected_.transcript : seen_.transcript,
                   again.transcript);
      index = noise_.FirstDifference(expected_.transcript, seen_.transcript);
      if (!index || round == kConfirmations || std::chrono::steady_clock::now() > deadline) break;
      if (baseline_->is_private() && target_->is_private()) {
        ASSIGN_OR_RETURN(Playback repeated, PlayAgain(*target_, round));
        if (!repeated.crash_log.empty()) {
          seen_ = std::move(repeated);
          ReportCrash();
          return absl::OkStatus();
        }
        target_runs.push_back(std::move(repeated.transcript));
      }
    }
    if (!can_repeat) index = noise_.FirstDifference(expected_.transcript, seen_.transcript);
    if (index) ReportDifference(*index, target_runs, can_repeat);
    return absl::OkStatus();
  }

  // Whether a statement that ran asked for a global table.
  bool HasGlobalTables() const {
    return std::ranges::any_of(expected_.transcript, [](const StatementResult& entry) {
      return !GlobalKeywordIn(entry.sql).empty();
    });
  }

  void RecordEvidence() {
    const Transcript& transcript = expected_.transcript;
    v1::ScriptEvidence& evidence = *result_.mutable_evidence()->mutable_script();
    evidence.set_statements(static_cast<int>(transcript.size()) - 1);
    evidence.set_stopped_early(expected_.exit_code != 0);
    for (std::size_t index = 1; index < transcript.size(); ++index) {
      const bool failed = HasError(transcript[index]);
      if (!failed && !noise_.IsWhollyMarked(index)) evidence.set_compared(evidence.compared() + 1);
      for (const std::string_view purpose : PurposesOf(transcript[index].sql)) {
        v1::Attempts& attempts = (*evidence.mutable_attempts())[purpose];
        attempts.set_run(attempts.run() + 1);
        attempts.set_failed(attempts.failed() + (failed ? 1 : 0));
      }
      if (!failed || !IsError(OutputAt(seen_.transcript, index))) continue;
      evidence.set_shared_errors(evidence.shared_errors() + 1);
      if (evidence.shared_errors() > kMostErrorsShown) continue;
      const std::string error = absl::StrCat(Place(transcript, index), ": ",
                                             OneLine(WithoutPlaces(transcript[index].output), 200));
      if (evidence.shared_errors() == 1) evidence.set_first_shared_error(error);
      Note("Both servers failed at " + error);
    }
    if (!HasGlobalTables()) return;
    if (!target_globals_.is_global) evidence.add_global_tables_made_local("target");
    if (!baseline_globals_.is_global) evidence.add_global_tables_made_local("baseline");
  }

  // `symptom` tells this difference from another at the same statement.
  v1::Finding& AddFinding(const std::string& property, const Transcript& transcript,
                          std::size_t index, const std::string& symptom) {
    const std::string& sql = transcript[index].sql;
    const auto earlier =
        std::ranges::count(std::span(transcript).first(index), sql, &StatementResult::sql);
    v1::Finding& finding = *result_.add_findings();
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
    const std::string_view expected = OutputAt(expected_.transcript, index);
    const std::string_view seen = OutputAt(seen_.transcript, index);
    finding.set_expected(Excerpt(expected, seen));
    finding.set_seen(Excerpt(seen, expected));
    return finding;
  }

  void ReportCrash() {
    const std::size_t last = seen_.transcript.size() - 1;
    v1::Finding& finding =
        AddFinding("no-crash", seen_.transcript, last, CrashInLog(seen_.crash_log));
    finding.set_server_log(ValidUtf8(seen_.crash_log, 8192));
    const char* event = seen_.timed_out ? "hung" : "ended the session";
    finding.set_summary(absl::StrCat(Place(seen_.transcript, last), ": the target ",
                                     seen_.crash_log.empty() ? event : "crashed"));
    if (!target_->is_private()) {
      LeaveUndecided(finding, "only its log can tell whether the network is to blame");
    } else if (!expected_.crash_log.empty()) {
      LeaveUndecided(finding, "so did the baseline");
      if (CrashInLog(expected_.crash_log) == CrashInLog(seen_.crash_log)) {
        finding.set_origin(v1::ORIGIN_BASELINE);
      }
    } else if (IsDiskFull(seen_.crash_log) ||
               CrashInLog(seen_.crash_log) == "terminated by signal 9") {
      LeaveUndecided(finding, "the machine ran out of room or killed the process");
    }
  }

  void ReportDifference(std::size_t index, const std::vector<Transcript>& target_runs,
                        bool is_confirmed) {
    const Transcript& transcript =
        index < expected_.transcript.size() ? expected_.transcript : seen_.transcript;
    v1::Finding& finding = AddFinding("same-result", transcript, index,
                                      noise_.SteadyPart(expected_.transcript, index) +
                                          noise_.SteadyPart(seen_.transcript, index));
    finding.set_summary(absl::StrCat(Place(transcript, index), ": the baseline gave \"",
                                     OneLine(finding.expected(), 100), "\" and the target \"",
                                     OneLine(finding.seen(), 100), "\""));
    finding.set_attempts(static_cast<int>(target_runs.size()));
    finding.set_reproduced(
        static_cast<int>(std::ranges::count_if(target_runs, [&](const Transcript& run) {
          return noise_.Differs(expected_.transcript, run, index);
        })));
    if (!is_confirmed) {
      LeaveUndecided(finding, "it may vary by itself: running servers run a script once");
    } else if (finding.reproduced() < finding.attempts()) {
      LeaveUndecided(finding, "only in some runs");
    } else if (IsDiskFull(finding.seen()) || IsDiskFull(finding.expected())) {
      LeaveUndecided(finding, "the disk is full");
    } else if (HasGlobalTables() && target_globals_.is_global && !baseline_globals_.is_global) {
      LeaveUndecided(finding, "the baseline makes the script's global tables local ones");
    }
  }

  void NoteWhatWasNotCompared() {
    const Transcript& transcript = expected_.transcript;
    if (const std::vector<std::size_t> noisy = noise_.entries(); !noisy.empty()) {
      Note(absl::StrCat(
          "Output that varies between runs on one server was not compared (results: ", noisy.size(),
          "), first at ", Place(transcript, std::min(noisy[0], transcript.size() - 1)), "."));
    }
    for (const char* command : {"\\o ", "\\out "}) {
      if (absl::StrContains("\n" + script_, absl::StrCat("\n", command))) {
        Note("Results that the script sends to a file with \\o were not compared.");
      }
    }
  }

  const std::string name_;
  const std::string script_;
  Reporter& reporter_;
  std::unique_ptr<Server> baseline_;
  std::unique_ptr<Server> target_;
  GlobalSupport baseline_globals_;
  GlobalSupport target_globals_;
  std::optional<Player> player_;
  Playback expected_;
  Playback seen_;
  Noise noise_;
  v1::JobResult result_;
};

}  // namespace

absl::StatusOr<v1::JobResult> ReplayScript(const v1::File& script, const Sides& sides,
                                           const std::vector<std::string>& session_sql,
                                           Reporter& reporter) {
  const std::string name = script.name().empty() ? "the script" : script.name();
  if (sides.baseline == nullptr) {
    return absl::InvalidArgumentError(
        "a script's results are compared with a baseline's, and there is none: give a patch, "
        "--base or one of the --baseline flags");
  }
  if (script.content().size() > kMaxScriptBytes) {
    return absl::InvalidArgumentError(name + " is longer than the limit of 16 MB");
  }
  const absl::StatusOr<std::string> text = DecodeText(script.content());
  if (!text.ok() || absl::StrContains(*text, '\0')) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot read ", name, ": ", text.ok() ? "it is not text" : text.status().message()));
  }
  return Comparison(name, WithUnixLineEnds(*text), reporter).Run(sides, session_sql);
}

}  // namespace pgresidue
