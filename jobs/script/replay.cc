#include "jobs/script/replay.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/tools.h"
#include "jobs/script/evidence.h"
#include "jobs/script/findings.h"
#include "jobs/script/shrink.h"
#include "postgres/client/crash_log.h"
#include "postgres/client/psql.h"
#include "postgres/cluster/cluster.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

using std::chrono::milliseconds;

constexpr char kWatching[] = "checking the tables after each commit";
constexpr std::size_t kMaxBytesInFinding = 256 << 10;
constexpr milliseconds kBaselineTimeout = std::chrono::minutes(10);
// A coin toss survives this many more runs on each side once in 2^18 scripts.
constexpr int kConfirmations = 8;
constexpr milliseconds kConfirmationBudget = std::chrono::minutes(2);
constexpr milliseconds kShrinkingBudget = std::chrono::seconds(20);

class Comparison {
 public:
  Comparison(Scripts scripts, const KnownList& known, const Sides& sides, Reporter& reporter)
      : plays_{.scripts = std::move(scripts), .has_baseline = sides.baseline != nullptr},
        known_(known),
        sides_(sides),
        reporter_(reporter) {}

  absl::StatusOr<v1::JobResult> Run(const std::vector<std::string>& session_sql) {
    RETURN_IF_ERROR(Start(session_sql));
    RETURN_IF_ERROR(baseline_ ? CompareSides() : CheckTargetAlone());
    RecordEvidence(plays_, result_);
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
    // The finding stands, whatever becomes of its repro.
    if (absl::Status shrunk = ShrinkFirstFinding(); absl::IsCancelled(shrunk)) return shrunk;
    return result_;
  }

 private:
  absl::Status Start(const std::vector<std::string>& session_sql) {
    if (sides_.baseline) {
      ASSIGN_OR_RETURN(baseline_, sides_.baseline->Start());
    }
    ASSIGN_OR_RETURN(target_, StartTarget());
    options_ = {plays_.scripts, session_sql,
                Toolchain().empty() ? (baseline_ ? baseline_ : target_)->psql()
                                    : FindTool("psql").value_or("")};
    if (!GlobalKeywordIn(plays_.scripts.AllText()).empty()) {
      if (baseline_) {
        ASSIGN_OR_RETURN(plays_.baseline_globals, ProbeGlobalSupport(*baseline_, options_));
      }
      ASSIGN_OR_RETURN(plays_.target_globals, ProbeGlobalSupport(*target_, options_));
      if (!plays_.target_globals.connection_options.empty()) {
        Note("The script has global temporary tables, so its sessions load their extension.");
      }
    }
    return Load(plays_.scripts);
  }

  absl::Status Load(const Scripts& scripts) {
    options_.scripts = scripts;
    ASSIGN_OR_RETURN(Player player, Player::Create(options_));
    player_.emplace(std::move(player));
    return absl::OkStatus();
  }

  // Whether the loaded scripts show the crash or the violation on that server.
  absl::StatusOr<bool> Breaks(Server& server, const v1::Finding& finding) const {
    RETURN_IF_ERROR(server.Renew());
    ASSIGN_OR_RETURN(const Watch watch, WatchOn(server));
    if (finding.property() == "no-crash")
      return CrashInLog(watch.playback.crash_log) == CrashInLog(plays_.seen.crash_log);
    return std::ranges::any_of(watch.violations, [&](const ScriptViolation& violation) {
      return violation.property() == finding.property() &&
             finding.seen().ends_with(violation.subject);
    });
  }

  absl::StatusOr<bool> Shows(const Scripts& scripts, const v1::Finding& finding) {
    RETURN_IF_ERROR(Load(scripts));
    if (const auto index = differences_.find(finding.fingerprint()); index != differences_.end()) {
      ASSIGN_OR_RETURN(const Playback seen, PlayAgain(*target_, 0));
      ASSIGN_OR_RETURN(const Playback expected, PlayAgain(*baseline_, 1));
      return RepeatsDifference(plays_, index->second, expected.transcript, seen.transcript);
    }
    ASSIGN_OR_RETURN(const bool on_target, Breaks(*target_, finding));
    if (!on_target || !baseline_) return on_target;
    ASSIGN_OR_RETURN(const bool on_baseline, Breaks(*baseline_, finding));
    return !on_baseline;
  }

  absl::Status ShrinkFirstFinding() {
    if (result_.findings().empty() || !result_.findings(0).fails_run()) return absl::OkStatus();
    v1::Finding& finding = *result_.mutable_findings(0);
    const bool is_hang = finding.property() == "no-crash" && plays_.seen.crash_log.empty();
    if (is_hang || !target_->is_private() || (baseline_ && !baseline_->is_private()))
      return absl::OkStatus();
    reporter_.Phase("shrinking the script", std::nullopt);
    ASSIGN_OR_RETURN(
        const std::optional<ShrunkScript> shrunk,
        ShrinkScripts(
            plays_.scripts, [&](const Scripts& scripts) { return Shows(scripts, finding); },
            std::chrono::steady_clock::now() + kShrinkingBudget));
    if (!shrunk || shrunk->text.size() > kMaxBytesInFinding) return absl::OkStatus();
    finding.set_repro_sql(absl::StrCat(
        "-- The statements that the finding needs, to run after the same set-up. They do not\n"
        "-- check their results: compare those with the finding's.\n\\unset ON_ERROR_STOP\n",
        shrunk->text));
    finding.set_repro_statements(shrunk->statements);
    return absl::OkStatus();
  }

  // A setting may be there for the scripts to read.
  absl::StatusOr<std::unique_ptr<Server>> StartTarget() const {
    if (sides_.target->plan() == nullptr) return sides_.target->Start();
    ClusterPlan plan = *sides_.target->plan();
    absl::StrAppend(&plan.user_sql, "\n", plays_.scripts.AllText());
    return StartCluster(plan);
  }

  absl::Status CompareSides() {
    reporter_.Phase("running the script on the baseline", std::nullopt);
    ASSIGN_OR_RETURN(plays_.expected, Play(*baseline_, kBaselineTimeout));
    RETURN_IF_ERROR(CheckFirstRun(plays_, "baseline"));
    reporter_.Phase("running the script on the target", std::nullopt);
    ASSIGN_OR_RETURN(plays_.seen, Play(*target_, TargetTimeout()));
    if (!plays_.seen.crash_log.empty() || plays_.seen.timed_out || plays_.seen.exit_code == 2) {
      ReportCrash();
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(Repeat());
    if (!result_.findings().empty()) return absl::OkStatus();
    if (!target_->is_private()) {
      Note(
          "The tables of a running server are not checked after each commit; only results were "
          "compared.");
      ReportDifferences({}, std::nullopt);
      return absl::OkStatus();
    }
    reporter_.Phase(kWatching, std::nullopt);
    RETURN_IF_ERROR(target_->Renew());
    ASSIGN_OR_RETURN(const Watch ours, WatchOn(*target_));
    const bool has_crashed = !ours.playback.crash_log.empty();
    std::optional<Watch> theirs;
    if (baseline_->is_private() && (has_crashed || !ours.violations.empty() || FirstDifference())) {
      RETURN_IF_ERROR(baseline_->Renew());
      ASSIGN_OR_RETURN(theirs, WatchOn(*baseline_, &ours.violations));
    }
    ReportDifferences(ours, theirs);
    if (has_crashed) {
      plays_.seen = ours.playback;
      if (theirs) plays_.expected.crash_log = theirs->playback.crash_log;
      ReportCrash();
    } else if (ours.playback.timed_out || ours.playback.exit_code == 2) {
      FallShort(
          absl::UnavailableError("the script did not run to its end while its tables were checked"),
          *result_.mutable_evidence());
    }
    ReportWatch(ours, theirs);
    return absl::OkStatus();
  }

  absl::Status CheckTargetAlone() {
    result_.mutable_evidence()->mutable_script()->set_without_baseline(true);
    reporter_.Phase(kWatching, std::nullopt);
    ASSIGN_OR_RETURN(const Watch watch, WatchOn(*target_));
    plays_.expected = plays_.seen = watch.playback;
    if (plays_.seen.crash_log.empty()) {
      RETURN_IF_ERROR(CheckFirstRun(plays_, "target"));
    } else {
      ReportCrash();
    }
    ReportWatch(watch, std::nullopt);
    return absl::OkStatus();
  }

  absl::StatusOr<Watch> WatchOn(
      Server& server, const std::vector<ScriptViolation>* repairs_all_but = nullptr) const {
    const bool is_target = &server == target_.get();
    const ClusterPlan& plan = *(is_target ? sides_.target : sides_.baseline)->plan();
    std::string definitions = plays_.scripts.AllText();
    for (const auto& [name, text] : plan.setup_scripts)
      absl::StrAppend(&definitions, "\n;\n", text);
    absl::StrAppend(&definitions, "\n;\n", plan.user_sql);
    return PlayAndWatch(
        *player_, server,
        {.timeout = result_.findings().empty() ? kBaselineTimeout : TargetTimeout(),
         .connection_options =
             (is_target ? plays_.target_globals : plays_.baseline_globals).connection_options,
         .actions = TableActionsIn(definitions),
         .extension = plan.extension == nullptr ? "" : plan.extension->name,
         .repairs_all_but = repairs_all_but});
  }

  void ReportWatch(const Watch& ours, const std::optional<Watch>& theirs) {
    v1::ScriptEvidence& evidence = *result_.mutable_evidence()->mutable_script();
    evidence.set_commits_checked(ours.commits);
    result_.mutable_stats()->set_commits_checked(ours.commits);
    evidence.set_statements_with_unchecked_commits(ours.unchecked);
    if (ours.unchecked > 0) {
      evidence.set_first_unchecked_commit(
          plays_.Place(ours.playback.transcript, ours.first_unchecked));
    }
    AddViolations(plays_, ours, theirs, result_);
  }

  milliseconds TargetTimeout() const {
    return std::chrono::minutes(1) + std::min(10 * plays_.expected.duration, 2 * kBaselineTimeout);
  }

  void ReportCrash() { AddCrash(plays_, target_->is_private(), known_, result_); }

  void Note(const std::string& text) { result_.add_notices(text); }

  absl::StatusOr<Playback> Play(Server& server, milliseconds timeout) const {
    const GlobalSupport& globals =
        &server == target_.get() ? plays_.target_globals : plays_.baseline_globals;
    return player_->Play(server, timeout, globals.connection_options);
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

  std::optional<std::size_t> FirstDifference() const {
    return plays_.noise.FirstDifference(plays_.expected.transcript, plays_.seen.transcript);
  }

  // Learns what is noise, and confirms any difference. Only the baseline can tell what varies by
  // itself: what varies on the target may be its bug.
  absl::Status Repeat() {
    const auto deadline = std::chrono::steady_clock::now() + kConfirmationBudget;
    target_runs_ = {plays_.seen.transcript};
    for (int round = 0; baseline_->is_private(); ++round) {
      reporter_.Phase("running the script again to tell differences from noise", std::nullopt);
      ASSIGN_OR_RETURN(const Playback again, PlayAgain(*baseline_, round));
      if (again.timed_out || again.exit_code == 2) {
        return absl::UnavailableError("the script did not run to its end when it was repeated");
      }
      plays_.noise.Learn(plays_.expected.transcript, again.transcript);
      if (!FirstDifference() || round == kConfirmations ||
          std::chrono::steady_clock::now() > deadline) {
        break;
      }
      if (!target_->is_private()) continue;
      ASSIGN_OR_RETURN(Playback repeated, PlayAgain(*target_, round));
      if (!repeated.crash_log.empty()) {
        plays_.seen = std::move(repeated);
        ReportCrash();
        break;
      }
      target_runs_.push_back(std::move(repeated.transcript));
    }
    return absl::OkStatus();
  }

  // A difference that is known, or the baseline's fault, must not hide the next.
  void ReportDifferences(const Watch& ours, const std::optional<Watch>& theirs) {
    const size_t end = std::max(plays_.expected.transcript.size(), plays_.seen.transcript.size());
    bool has_blamed_baseline = false;
    for (size_t at = 0; at < end; ++at) {
      if (!plays_.noise.Differs(plays_.expected.transcript, plays_.seen.transcript, at)) continue;
      AddDifference(plays_, at, target_runs_, baseline_->is_private(), result_);
      differences_.emplace(result_.findings().rbegin()->fingerprint(), at);
      if (theirs && BlameBaseline(plays_, at, ours, *theirs, result_)) {
        if (std::exchange(has_blamed_baseline, true)) result_.mutable_findings()->RemoveLast();
      } else if (FindKnown(known_, *result_.findings().rbegin()) == nullptr) {
        break;
      }
    }
  }

  Plays plays_;
  const KnownList& known_;
  const Sides& sides_;
  Reporter& reporter_;
  std::unique_ptr<Server> baseline_;
  std::unique_ptr<Server> target_;
  Player::Options options_;
  std::optional<Player> player_;
  // The entries of the transcript that differ, by their findings' fingerprints.
  std::map<std::string, std::size_t> differences_;
  std::vector<Transcript> target_runs_;
  v1::JobResult result_;
};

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
  ASSIGN_OR_RETURN(Scripts scripts, DecodeScripts(workload));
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
