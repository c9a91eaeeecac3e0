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
#include "jobs/script/watch.h"
#include "postgres/client/crash_log.h"
#include "postgres/client/psql.h"
#include "postgres/cluster/backtrace.h"
#include "postgres/cluster/cluster.h"
#include "re2/re2.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxScriptBytes = std::size_t{16} << 20;
constexpr std::size_t kMaxBytesInFinding = 256 << 10;
constexpr int kMostFiles = 256;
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
  Comparison(Scripts scripts, const KnownList& known, const Sides& sides, Reporter& reporter)
      : scripts_(std::move(scripts)), known_(known), sides_(sides), reporter_(reporter) {}

  absl::StatusOr<v1::JobResult> Run(const std::vector<std::string>& session_sql) {
    RETURN_IF_ERROR(Start(session_sql));
    RETURN_IF_ERROR(baseline_ ? CompareSides() : CheckTargetAlone());
    RecordEvidence();
    if (baseline_) NoteWhatWasNotCompared();
    for (v1::Finding& finding : *result_.mutable_findings()) {
      const v1::KnownFinding* known = FindKnown(known_, finding);
      if (known == nullptr) continue;
      finding.set_known(true);
      finding.set_known_reason(known->reason());
      finding.set_fails_run(false);
    }
    std::stable_partition(result_.mutable_findings()->pointer_begin(),
                          result_.mutable_findings()->pointer_end(),
                          [](const v1::Finding* finding) { return finding->fails_run(); });
    return result_;
  }

 private:
  absl::Status Start(const std::vector<std::string>& session_sql) {
    if (sides_.baseline) {
      ASSIGN_OR_RETURN(baseline_, sides_.baseline->Start());
    }
    ASSIGN_OR_RETURN(target_, sides_.target->Start());
    Player::Options options = {scripts_, session_sql,
                               Toolchain().empty() ? (baseline_ ? baseline_ : target_)->psql()
                                                   : FindTool("psql").value_or("")};
    if (!GlobalKeywordIn(scripts_.AllText()).empty()) {
      if (baseline_) {
        ASSIGN_OR_RETURN(baseline_globals_, ProbeGlobalSupport(*baseline_, options));
      }
      ASSIGN_OR_RETURN(target_globals_, ProbeGlobalSupport(*target_, options));
      if (!target_globals_.connection_options.empty()) {
        Note("The script has global temporary tables, so its sessions load their extension.");
      }
    }
    ASSIGN_OR_RETURN(Player player, Player::Create(std::move(options)));
    player_.emplace(std::move(player));
    return absl::OkStatus();
  }

  absl::Status CompareSides() {
    reporter_.Phase("running the script on the baseline", std::nullopt);
    ASSIGN_OR_RETURN(expected_, Play(*baseline_, kBaselineTimeout));
    RETURN_IF_ERROR(CheckFirstRun("baseline"));
    reporter_.Phase("running the script on the target", std::nullopt);
    ASSIGN_OR_RETURN(seen_, Play(*target_, TargetTimeout()));
    if (!seen_.crash_log.empty() || seen_.timed_out || seen_.exit_code == 2) {
      ReportCrash();
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(Compare());
    if (!target_->is_private()) {
      Note(
          "The tables of a running server are not checked after each commit; only results were "
          "compared.");
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(target_->Renew());
    ASSIGN_OR_RETURN(const Watch watch, WatchOn(*target_));
    if (watch.playback.timed_out || watch.playback.exit_code == 2) {
      FallShort(
          absl::UnavailableError("the script did not run to its end while its tables were checked"),
          *result_.mutable_evidence());
    }
    return ReportResidues(watch);
  }

  absl::Status CheckTargetAlone() {
    result_.mutable_evidence()->mutable_script()->set_without_baseline(true);
    ASSIGN_OR_RETURN(const Watch watch, WatchOn(*target_));
    expected_ = seen_ = watch.playback;
    if (seen_.crash_log.empty()) {
      RETURN_IF_ERROR(CheckFirstRun("target"));
    } else {
      ReportCrash();
    }
    return ReportResidues(watch);
  }

  absl::StatusOr<Watch> WatchOn(Server& server) const {
    reporter_.Phase("checking the tables after each commit", std::nullopt);
    std::string definitions = scripts_.AllText();
    for (const auto& [name, text] : sides_.target->plan()->setup_scripts)
      absl::StrAppend(&definitions, "\n;", text);
    const GlobalSupport& globals = &server == target_.get() ? target_globals_ : baseline_globals_;
    return PlayAndWatch(*player_, server, kBaselineTimeout, globals.connection_options,
                        definitions);
  }

  absl::Status ReportResidues(const Watch& watch) {
    result_.mutable_evidence()->mutable_script()->set_commits_checked(watch.commits);
    result_.mutable_stats()->set_commits_checked(watch.commits);
    std::optional<Watch> theirs;
    if (!watch.residues.empty() && baseline_ && baseline_->is_private()) {
      RETURN_IF_ERROR(baseline_->Renew());
      ASSIGN_OR_RETURN(theirs, WatchOn(*baseline_));
    }
    const Transcript& transcript = watch.playback.transcript;
    for (const Residue& residue : watch.residues) {
      const std::string table = ValidUtf8(residue.table);
      v1::Finding& finding = AddFinding("empty-after-commit", transcript, residue.entry, table);
      finding.clear_former_fingerprints();
      finding.set_summary(absl::StrCat(Place(transcript, residue.entry), ": ", table,
                                       " kept rows past the end of the transaction"));
      finding.set_expected("no rows");
      finding.set_seen("rows in " + table);
      if (!theirs) {
        finding.set_origin(v1::ORIGIN_UNKNOWN);
      } else if (std::ranges::count(theirs->residues, residue) > 0) {
        finding.set_origin(v1::ORIGIN_BASELINE);
        finding.set_fails_run(false);
      }
    }
    return absl::OkStatus();
  }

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
    const Scripts::File& file =
        scripts_.files[static_cast<size_t>(transcript[index].file) % scripts_.files.size()];
    if (index == 0) return file.name + ", before the first statement";
    return absl::StrCat(file.name, " line ", LineOf(transcript, index, file.text), " (",
                        OneLine(transcript[index].sql, 120), ")");
  }

  absl::Status CheckFirstRun(std::string_view side) const {
    const std::string& name = scripts_.files[0].name;
    const Transcript& transcript = expected_.transcript;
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
    if (expected_.output_overflowed) {
      return absl::InvalidArgumentError(name + " prints more than the limit of 64 MB");
    }
    if (expected_.timed_out || expected_.exit_code == 2) {
      return absl::UnavailableError(
          absl::StrCat("the ", side, " ",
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
      return absl::InvalidArgumentError(name + " has no SQL statement with a result to compare");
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
    // A known difference must not hide the next.
    const size_t end = std::max(expected_.transcript.size(), seen_.transcript.size());
    for (size_t at = index.value_or(end); at < end; ++at) {
      if (!noise_.Differs(expected_.transcript, seen_.transcript, at)) continue;
      ReportDifference(at, target_runs, can_repeat);
      if (FindKnown(known_, *result_.findings().rbegin()) == nullptr) break;
    }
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
      Note((baseline_ ? "Both servers failed at " : "The server failed at ") + error);
    }
    if (!HasGlobalTables()) return;
    if (!target_globals_.is_global) evidence.add_global_tables_made_local("target");
    if (baseline_ && !baseline_globals_.is_global)
      evidence.add_global_tables_made_local("baseline");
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
    AddLog(seen_.crash_log, finding);
    finding.set_server_log(LastLines(finding.server_log(), 60));
    if (!baseline_) finding.set_origin(v1::ORIGIN_UNKNOWN);
    const char* event = seen_.timed_out ? "hung" : "ended the session";
    finding.set_summary(absl::StrCat(Place(seen_.transcript, last), ": the target ",
                                     seen_.crash_log.empty() ? event : "crashed"));
    if (!target_->is_private()) {
      LeaveUndecided(finding, "only its log can tell whether the network is to blame");
    } else if (baseline_ && !expected_.crash_log.empty()) {
      LeaveUndecided(finding, "so did the baseline");
      if (CrashInLog(expected_.crash_log) == CrashInLog(seen_.crash_log)) {
        finding.set_origin(v1::ORIGIN_BASELINE);
      }
    } else if (IsDiskFull(seen_.crash_log) ||
               CrashInLog(seen_.crash_log) == "terminated by signal 9") {
      LeaveUndecided(finding, "the machine ran out of room or killed the process");
    }
    if (FindKnown(known_, finding) != nullptr) {
      FallShort(absl::AbortedError("the script stopped at a known crash or hang"),
                *result_.mutable_evidence());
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
      if (absl::StrContains("\n" + scripts_.AllText(), absl::StrCat("\n", command))) {
        Note("Results that the script sends to a file with \\o were not compared.");
      }
    }
  }

  const Scripts scripts_;
  const KnownList& known_;
  const Sides& sides_;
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

absl::StatusOr<Scripts> Decode(const v1::Workload& workload) {
  if (workload.scripts().empty() ||
      workload.scripts_size() + workload.included_size() > kMostFiles) {
    return absl::InvalidArgumentError(
        absl::StrCat("a workload needs a script, and has at most ", kMostFiles, " files"));
  }
  if (workload.ByteSizeLong() > kMaxScriptBytes) {
    return absl::InvalidArgumentError(workload.scripts(0).name() +
                                      " and the files with it are longer than the limit of 16 MB");
  }
  Scripts scripts{.played = workload.scripts_size(), .folder = workload.folder()};
  for (const auto* files : {&workload.scripts(), &workload.included()}) {
    for (const v1::File& file : *files) {
      const std::string name = file.name().empty() ? "the script" : file.name();
      const absl::StatusOr<std::string> text = DecodeText(file.content());
      if (!text.ok() || absl::StrContains(*text, '\0')) {
        return absl::InvalidArgumentError(absl::StrCat(
            "cannot read ", name, ": ", text.ok() ? "it is not text" : text.status().message()));
      }
      scripts.files.push_back({name, WithUnixLineEnds(*text)});
    }
  }
  return scripts;
}

}  // namespace

absl::StatusOr<v1::JobResult> ReplayScripts(const v1::Workload& workload, const KnownList& known,
                                            const Sides& sides,
                                            const std::vector<std::string>& session_sql,
                                            Reporter& reporter) {
  if (sides.baseline == nullptr && sides.target->plan() == nullptr) {
    return absl::InvalidArgumentError(
        "on a running server a script's results can only be compared with a baseline's, and there "
        "is none: give "
        "one of the --baseline flags, or name the server's build with --install");
  }
  ASSIGN_OR_RETURN(Scripts scripts, Decode(workload));
  ASSIGN_OR_RETURN(v1::JobResult result,
                   Comparison(std::move(scripts), known, sides, reporter).Run(session_sql));
  // A run must stay small enough to be sent.
  size_t room = 4 * kMaxBytesInFinding;
  const size_t size = workload.ByteSizeLong();
  for (v1::Finding& finding : *result.mutable_findings()) {
    if (size <= std::min(kMaxBytesInFinding, room)) {
      *finding.mutable_workload() = workload;
      room -= size;
    }
    reporter.Found(finding);
  }
  return result;
}

}  // namespace pgresidue
