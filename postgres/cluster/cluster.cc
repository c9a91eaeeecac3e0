#include "postgres/cluster/cluster.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/build/build.h"
#include "postgres/build/crash_handler.h"
#include "postgres/client/crash_log.h"
#include "postgres/client/psql.h"
#include "postgres/cluster/configuration.h"
#include "postgres/cluster/custom_settings.h"
#include "postgres/cluster/edges.h"
#include "postgres/cluster/failures.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

class Cluster final : public Server {
 public:
  Cluster(ClusterPlan plan, GuardedFolder folder, int log)
      : plan_(std::move(plan)), folder_(std::move(folder)), log_(log) {}

  ~Cluster() override {
    if (getpid() == owner_) Stop();
    close(log_);
  }

  ConnectionParameters parameters() const override {
    return {
        {"host", folder_.path()}, {"port", "5432"}, {"user", "postgres"}, {"dbname", "postgres"}};
  }

  bool is_private() const override { return true; }

  fs::path psql() const override { return plan_.psql; }

  EdgeLog* edges() override { return edges_.get(); }

  absl::Status TraceEdges() {
    const absl::StatusOr<std::string> traced = ReadFile(plan_.install.share / kTracedFile);
    if (!traced.ok()) return absl::OkStatus();
    ASSIGN_OR_RETURN(edges_, EdgeLog::Create(edges_file(), *traced));
    std::ignore =
        chown(edges_file().c_str(), Owner(plan_.install).user, Owner(plan_.install).group);
    return absl::OkStatus();
  }

  std::string TakeLog() override {
    struct stat status = {};
    if (fstat(log_, &status) != 0 || status.st_size <= log_taken_) return "";
    const off_t start = std::max<off_t>(log_taken_, status.st_size - 65536);
    std::string text(status.st_size - start, '\0');
    text.resize(std::max<ssize_t>(pread(log_, text.data(), text.size(), start), 0));
    log_taken_ = status.st_size;
    // A postmaster that has logged a crash makes a new segment.
    ReleaseSharedMemory();
    // The log may be in memory, so give back what has been read.
    fallocate(log_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, log_taken_);
    // Each start warns of what HoldsAutovacuumBack() does on purpose.
    return absl::StrReplaceAll(
        text, {{"WARNING:  autovacuum not started", "LOG:  autovacuum not started"}});
  }

  absl::Status Renew() override {
    Stop();
    TakeLog();
    RETURN_IF_ERROR(CreateData());
    RETURN_IF_ERROR(Start());
    RETURN_IF_ERROR(SetUp());
    TakeLog();
    return absl::OkStatus();
  }

  absl::Status Restart() override {
    Kill();
    RemoveAll(data() / "postmaster.pid");
    return Start();
  }

  absl::StatusOr<std::unique_ptr<Server>> StartStandby() override {
    ASSIGN_OR_RETURN(GuardedFolder folder, CreateClusterFolder(plan_.install));
    ClusterPlan plan = plan_;
    plan.data_folder.clear();
    plan.failures.reset();
    auto standby = std::make_unique<Cluster>(std::move(plan), std::move(folder),
                                             fcntl(log_, F_DUPFD_CLOEXEC, 0));
    RETURN_IF_ERROR(
        Execute("SELECT pg_create_physical_replication_slot('standby', true)", "making a standby"));
    RETURN_IF_ERROR(Execute("CHECKPOINT", "making a standby"));
    // A copy of the stopped server's files recovers as the server does, and then follows it.
    Kill();
    RemoveAll(data() / "postmaster.pid");
    RETURN_IF_ERROR(Copy(data(), standby->data(), {.owner = Owner(plan_.install)}));
    RETURN_IF_ERROR(Start());
    RETURN_IF_ERROR(standby->Follow(folder_.path()));
    return standby;
  }

 private:
  absl::Status Follow(const fs::path& primary) {
    RemoveAll(data() / "pg_replslot/standby");
    std::string settings = absl::StrCat(Configuration(plan_, folder_.path()), "hot_standby = on\n");
    if (!ListFolder(data() / "pg_tblspc").empty()) settings += "allow_in_place_tablespaces = on\n";
    std::string recovery =
        absl::StrCat("primary_conninfo = 'host=''", primary.string(),
                     "'' port=5432 user=postgres'\nprimary_slot_name = standby\n");
    const bool has_own_file = plan_.install.major < 12;
    (has_own_file ? recovery : settings) +=
        has_own_file ? "standby_mode = on\n" : std::exchange(recovery, "");
    ASSIGN_OR_RETURN(const std::string initial, ReadFile(data() / "postgresql.conf"));
    for (const auto& [name, text] :
         {std::pair("postgresql.conf", initial + settings),
          {has_own_file ? "recovery.conf" : "standby.signal", recovery}}) {
      RETURN_IF_ERROR(WriteFile(data() / name, text));
      std::ignore =
          chown((data() / name).c_str(), Owner(plan_.install).user, Owner(plan_.install).group);
    }
    return Start();
  }

  fs::path data() const {
    return (plan_.data_folder.empty() ? folder_.path() : plan_.data_folder) / "data";
  }

  fs::path edges_file() const { return folder_.path() / "edges"; }

  std::vector<std::string> PidFileLines() const {
    return absl::StrSplit(ReadFile(data() / "postmaster.pid").value_or(""), '\n');
  }

  // Has the kernel remove the System V segment with the server's last process, even if we and our
  // watchers are killed too. The children of an EXEC_BACKEND build must still find it by its key.
  void ReleaseSharedMemory() {
    if (IsReady() && !Exists(data() / "global/config_exec_params")) RemoveSegment();
  }

  // As the server's account: a worker that runs as root has given up the right to remove another's.
  void RemoveSegment() {
    const std::vector<std::string> lines = PidFileLines();
    if (lines.size() <= 7 || lines[6] == removed_segment_) return;
    removed_segment_ = lines[6];
    Watcher::Start({}, [&](int, const std::function<bool()>&) {
      if (setuid(Owner(plan_.install).user) == 0) RemoveSharedMemory(data());
    }).IgnoreError();
  }

  void Stop() {
    Kill();
    RemoveAll(data());
  }

  void Kill() {
    postmaster_.reset();
    RemoveSegment();
    for (const char* name : {".s.PGSQL.5432", ".s.PGSQL.5432.lock"}) {
      RemoveAll(folder_.path() / name);
    }
  }

  absl::Status CreateData() const {
    RETURN_IF_ERROR(
        Copy(plan_.initial_data.path() / "data", data(), {.owner = Owner(plan_.install)}));
    const fs::path file = data() / "postgresql.conf";
    ASSIGN_OR_RETURN(const std::string initial, ReadFile(file));
    RETURN_IF_ERROR(WriteFile(file, initial + Configuration(plan_, folder_.path())));
    chmod(file.c_str(), 0644);
    return absl::OkStatus();
  }

  absl::Status Start() {
    const Install& install = plan_.install;
    Environment environment = install.environment;
    if (Exists(install.modules / kCrashHandlerLibrary))
      environment["LD_PRELOAD"] = install.modules / kCrashHandlerLibrary;
    if (plan_.failures) {
      std::string& preloaded = environment["LD_PRELOAD"];
      absl::StrAppend(&preloaded, preloaded.empty() ? "" : ":",
                      (folder_.path() / kFailuresLibrary).string());
    }
    if (plan_.counts) environment["GCOV_PREFIX"] = plan_.counts->path();
    if (edges_) environment[kEdgesVariable] = edges_file();
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const absl::Cleanup closer = [nothing] { close(nothing); };
    ASSIGN_OR_RETURN(postmaster_,
                     Supervised::Start({.argv = {install.bin / "postgres", "-D", data()},
                                        .environment = environment,
                                        .folder = data(),
                                        .account = install.account,
                                        .polite_signal = SIGQUIT},
                                       nothing, log_, log_));
    const absl::StatusCode refused = plan_.settings.empty() ? absl::StatusCode::kUnavailable
                                                            : absl::StatusCode::kInvalidArgument;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (!IsReady()) {
      if (StopRequested()) return absl::CancelledError("stopped");
      if (postmaster_->Wait(std::chrono::milliseconds(3))) {
        return Failure(refused, "starting the server", LastLines(TakeLog(), 15));
      }
      if (std::chrono::steady_clock::now() > deadline) {
        return absl::DeadlineExceededError("the server did not start in 60 s:\n" +
                                           LastLines(TakeLog(), 15));
      }
    }
    ReleaseSharedMemory();
    absl::Status connected = ExecuteSql(parameters(), "");
    if (connected.ok() || absl::IsCancelled(connected)) return connected;
    return Failure(refused, "connecting to the new server",
                   absl::StrCat(connected.message(), "\n", LastLines(TakeLog(), 5)));
  }

  bool IsReady() const {
    const std::vector<std::string> lines = PidFileLines();
    return lines.size() > 7 && lines[7].starts_with("ready");
  }

  // The postmaster reports a crash a moment after psql has lost its connection.
  std::string AwaitCrash(const ProcessResult& psql) {
    std::string log;
    for (int attempt = 0; psql.exit_code == 2 && attempt < 100 && !ReportsDeath(log); ++attempt) {
      postmaster_->Wait(std::chrono::milliseconds(10));
      log += TakeLog();
    }
    return CrashInLog(log);
  }

  absl::Status SetUp() {
    if (HoldsAutovacuumBack(plan_))
      RETURN_IF_ERROR(Execute("ALTER ROLE ALL SET track_counts = on", "setting track_counts"));
    for (const auto& [name, script] : plan_.setup_scripts) {
      ASSIGN_OR_RETURN(const ProcessResult result,
                       RunPsql(*this, script, std::chrono::minutes(10)));
      if (result.exit_code == 0) continue;
      if (const std::string crash = AwaitCrash(result); !crash.empty()) {
        return Failure(absl::StatusCode::kUnavailable, "the set-up SQL in " + name,
                       absl::StrCat("the server crashed (", crash,
                                    "); `replay` of that script gives a finding"));
      }
      return Failure(absl::StatusCode::kInvalidArgument, "the set-up SQL in " + name,
                     result.timed_out ? "it did not finish in 10 minutes"
                                      : absl::StrReplaceAll(LastLines(result.output, 8),
                                                            {{"psql:<stdin>", name}}));
    }
    if (creates_extension_ &&
        !ExecuteSql(parameters(), "CREATE EXTENSION IF NOT EXISTS " + plan_.extension->name).ok()) {
      // The server may have crashed. The probe for global tables tries again, and is judged.
      creates_extension_ = false;
      return Renew();
    }
    if (plan_.table_am.empty()) return absl::OkStatus();
    // ALTER ROLE alone would only warn of an unknown method.
    const std::string set = "SET default_table_access_method = " + SqlLiteral(plan_.table_am);
    return Execute(absl::StrCat(set, "; ALTER ROLE ALL ", set), "choosing the table access method");
  }

  absl::Status Execute(const std::string& sql, std::string_view what) const {
    const absl::Status status = ExecuteSql(parameters(), sql);
    return status.ok() ? status : Failure(status.code(), what, status.message());
  }

  const pid_t owner_ = getpid();
  const ClusterPlan plan_;
  const GuardedFolder folder_;
  const int log_;
  bool creates_extension_ = plan_.extension != nullptr;
  off_t log_taken_ = 0;
  std::unique_ptr<EdgeLog> edges_;
  std::string removed_segment_;  // As postmaster.pid names it.
  std::optional<Supervised> postmaster_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> StartCluster(const ClusterPlan& plan) {
  ASSIGN_OR_RETURN(GuardedFolder folder, CreateClusterFolder(plan.install));
  if (plan.failures)
    RETURN_IF_ERROR(Copy(plan.failures->path() / kFailuresLibrary, folder.path() / kFailuresLibrary,
                         {.owner = Owner(plan.install)}));
  const fs::path log_path = folder.path() / "log";
  const int log = open(log_path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
  if (log < 0) return absl::UnavailableError("cannot create " + log_path.string());
  auto cluster = std::make_unique<Cluster>(plan, std::move(folder), log);
  RETURN_IF_ERROR(cluster->TraceEdges());
  RETURN_IF_ERROR(cluster->Renew());
  if (plan.checks_custom_settings) RETURN_IF_ERROR(CheckCustomSettings(plan, *cluster));
  return cluster;
}

}  // namespace pgresidue
