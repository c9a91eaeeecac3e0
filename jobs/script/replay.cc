#include "jobs/script/replay.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/tools.h"
#include "jobs/script/evidence.h"
#include "jobs/script/findings.h"
#include "postgres/client/psql.h"
#include "postgres/cluster/cluster.h"
#include "verifier/verdict/sum.h"

namespace pgresidue {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxBytesInFinding = 256 << 10;
constexpr milliseconds kBaselineTimeout = std::chrono::minutes(10);
// A coin toss survives this many more runs on each side once in 2^18 scripts.
constexpr int kConfirmations = 8;
constexpr milliseconds kConfirmationBudget = std::chrono::minutes(2);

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
    return result_;
  }

 private:
  absl::Status Start(const std::vector<std::string>& session_sql) {
    if (sides_.baseline) {
      ASSIGN_OR_RETURN(baseline_, sides_.baseline->Start());
    }
    ASSIGN_OR_RETURN(target_, StartTarget());
    Player::Options options = {plays_.scripts, session_sql,
                               Toolchain().empty() ? (baseline_ ? baseline_ : target_)->psql()
                                                   : FindTool("psql").value_or("")};
    if (!GlobalKeywordIn(plays_.scripts.AllText()).empty()) {
      if (baseline_) {
        ASSIGN_OR_RETURN(plays_.baseline_globals, ProbeGlobalSupport(*baseline_, options));
      }
      ASSIGN_OR_RETURN(plays_.target_globals, ProbeGlobalSupport(*target_, options));
      if (!plays_.target_globals.connection_options.empty()) {
        Note("The script has global temporary tables, so its sessions load their extension.");
      }
    }
    ASSIGN_OR_RETURN(Player player, Player::Create(std::move(options)));
    player_.emplace(std::move(player));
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
    plays_.expected = plays_.seen = watch.playback;
    if (plays_.seen.crash_log.empty()) {
      RETURN_IF_ERROR(CheckFirstRun(plays_, "target"));
    } else {
      ReportCrash();
    }
    return ReportResidues(watch);
  }

  absl::StatusOr<Watch> WatchOn(Server& server) const {
    reporter_.Phase("checking the tables after each commit", std::nullopt);
    std::string definitions = plays_.scripts.AllText();
    for (const auto& [name, text] : sides_.target->plan()->setup_scripts)
      absl::StrAppend(&definitions, "\n;", text);
    const GlobalSupport& globals =
        &server == target_.get() ? plays_.target_globals : plays_.baseline_globals;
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
    AddResidues(plays_, watch, theirs, result_);
    return absl::OkStatus();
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

  absl::Status Compare() {
    const bool can_repeat = baseline_->is_private() || target_->is_private();
    const auto deadline = std::chrono::steady_clock::now() + kConfirmationBudget;
    std::vector<Transcript> target_runs = {plays_.seen.transcript};
    std::optional<std::size_t> index;
    for (int round = 0; can_repeat; ++round) {
      reporter_.Phase("running the script again to tell differences from noise", std::nullopt);
      ASSIGN_OR_RETURN(const Playback again,
                       PlayAgain(baseline_->is_private() ? *baseline_ : *target_, round));
      if (again.timed_out || again.exit_code == 2) {
        return absl::UnavailableError("the script did not run to its end when it was repeated");
      }
      plays_.noise.Learn(
          baseline_->is_private() ? plays_.expected.transcript : plays_.seen.transcript,
          again.transcript);
      index = plays_.noise.FirstDifference(plays_.expected.transcript, plays_.seen.transcript);
      if (!index || round == kConfirmations || std::chrono::steady_clock::now() > deadline) break;
      if (baseline_->is_private() && target_->is_private()) {
        ASSIGN_OR_RETURN(Playback repeated, PlayAgain(*target_, round));
        if (!repeated.crash_log.empty()) {
          plays_.seen = std::move(repeated);
          ReportCrash();
          return absl::OkStatus();
        }
        target_runs.push_back(std::move(repeated.transcript));
      }
    }
    if (!can_repeat)
      index = plays_.noise.FirstDifference(plays_.expected.transcript, plays_.seen.transcript);
    // A known difference must not hide the next.
    const size_t end = std::max(plays_.expected.transcript.size(), plays_.seen.transcript.size());
    for (size_t at = index.value_or(end); at < end; ++at) {
      if (!plays_.noise.Differs(plays_.expected.transcript, plays_.seen.transcript, at)) continue;
      AddDifference(plays_, at, target_runs, can_repeat, result_);
      if (FindKnown(known_, *result_.findings().rbegin()) == nullptr) break;
    }
    return absl::OkStatus();
  }

  Plays plays_;
  const KnownList& known_;
  const Sides& sides_;
  Reporter& reporter_;
  std::unique_ptr<Server> baseline_;
  std::unique_ptr<Server> target_;
  std::optional<Player> player_;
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
