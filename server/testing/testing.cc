#include "server/testing/testing.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/scheduler/usage.h"

namespace pgresidue {
namespace {

using namespace std::chrono_literals;

std::string Variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  CHECK(value != nullptr || otherwise != nullptr) << name << " is not set";
  return value != nullptr ? value : otherwise;
}

std::string Contents(int descriptor) {
  return ReadFile(absl::StrCat("/proc/self/fd/", descriptor)).value();
}

bool IsGone(pid_t process) {
  const absl::StatusOr<std::string> stat = ReadFile(absl::StrCat("/proc/", process, "/stat"));
  return !stat.ok() || absl::StrContains(*stat, ") Z ");
}

}  // namespace

const char* const kLosesRows = R"sql(
  CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
  CREATE FUNCTION spoil() RETURNS event_trigger LANGUAGE plpgsql AS $$
  DECLARE created regclass;
  BEGIN
    FOR created IN SELECT DISTINCT c.oid FROM pg_event_trigger_ddl_commands() d
        JOIN pg_class c ON c.oid = d.objid AND d.command_tag = 'CREATE TABLE'
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'id' WHERE c.relkind = 'r' LOOP
      EXECUTE format('CREATE TRIGGER lose BEFORE INSERT ON %s FOR EACH ROW '
                     'WHEN (NEW.id %% 7 = 3) EXECUTE FUNCTION public.lose()', created);
    END LOOP;
  END $$;
  CREATE EVENT TRIGGER spoil ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION spoil();
)sql";

std::string InstalledPostgres() { return Variable("PGRESIDUE_TOOLCHAIN", nullptr); }

std::string Binary() {
  return std::filesystem::absolute(Variable("PGRESIDUE_BINARY", "clients/cli/pgresidue"));
}

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 2min;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(20ms);
  }
  return true;
}

Footprint::Footprint(pid_t root) : processes_(WithDescendants(root)) {
  processes_.erase(processes_.begin());
  for (const pid_t process : processes_) {
    const std::filesystem::path data = DataFolder(process);
    if (!data.empty()) folders_.push_back(data.parent_path());
  }
}

bool Footprint::Vanishes() const {
  const auto exists = [](const auto& folder) { return std::filesystem::exists(folder); };
  return Eventually([&] {
    return std::ranges::all_of(processes_, IsGone) && std::ranges::none_of(folders_, exists);
  });
}

Child::Child(const Words& argv, const Words& variables)
    : output_(memfd_create("output", MFD_CLOEXEC)), errors_(memfd_create("errors", MFD_CLOEXEC)) {
  Words words = {"/usr/bin/env", "-u", "PGRESIDUE_SERVER", "-u", "PGRESIDUE_TOKEN"};
  words.insert(words.end(), variables.begin(), variables.end());
  words.insert(words.end(), argv.begin(), argv.end());
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  fcntl(output_, F_SETFL, O_APPEND);
  fcntl(errors_, F_SETFL, O_APPEND);
  const pid_t parent = getpid();
  pid_ = fork();
  CHECK_GE(pid_, 0);
  if (pid_ != 0) return;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output_, STDOUT_FILENO);
  dup2(errors_, STDERR_FILENO);
  if (getppid() == parent) execv(pointers[0], pointers.data());
  _exit(127);
}

Child::~Child() {
  if (!HasEnded()) Signal(SIGKILL);
  Wait();
  close(output_);
  close(errors_);
}

void Child::Signal(int signal) const {
  if (!exit_code_) kill(-pid_, signal);
}

bool Child::HasEnded() {
  if (int status = 0; !exit_code_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exit_code_.has_value();
}

int Child::Wait() {
  CHECK(Eventually([this] { return HasEnded(); })) << errors();
  return *exit_code_;
}

std::string Child::output() const { return Contents(output_); }

std::string Child::errors() const { return Contents(errors_); }

TestService::TestService() : folder_(TemporaryFolder::Create("/tmp").value()) {}

TestService::~TestService() {
  if (!process_ || process_->HasEnded()) return;
  // An orderly end lets a sanitizer report.
  process_->Signal(SIGTERM);
  std::this_thread::sleep_for(50ms);
  process_->Signal(SIGTERM);
  CHECK_EQ(process_->Wait(), 0) << process_->errors();
}

void TestService::Start(const Words& options) {
  Words argv = {Binary(), "serve", "--state-dir", state_dir(), "--listen", address()};
  argv.insert(argv.end(), options.begin(), options.end());
  process_.emplace(argv);
  const auto listens = [this] { return absl::StrContains(process_->errors(), "\"started\""); };
  CHECK(Eventually([&] { return listens() || process_->HasEnded(); }) && listens())
      << process_->errors();
  client_ = Client::To({address()}).value();
}

void TestService::Kill() {
  process_->Signal(SIGKILL);
  process_->Wait();
}

std::string TestService::tcp_address() const {
  const std::string log = process_->errors();
  const std::size_t start = log.find("127.0.0.1:");
  return log.substr(start, log.find('"', start) - start);
}

std::string TestService::Create(const v1::Run& run) {
  v1::CreateRunRequest request;
  *request.mutable_run() = run;
  return client_->Call<v1::Run>("CreateRun", request).value().name();
}

v1::Run TestService::Get(const std::string& name) {
  v1::GetRunRequest request;
  request.set_name(name);
  return client_->Call<v1::Run>("GetRun", request).value();
}

absl::Status TestService::Cancel(const std::string& name) {
  v1::CancelRunRequest request;
  request.set_name(name);
  return client_->Call<v1::Run>("CancelRun", request).status();
}

std::vector<v1::RunEvent> TestService::Watch(const std::string& name, std::int64_t after) {
  v1::WatchRunRequest request;
  request.set_name(name);
  request.set_after_event(after);
  std::vector<v1::RunEvent> events;
  CHECK_OK(client_->Exchange(
      "WatchRun", request.SerializeAsString(), 300s,
      {[&](std::string_view bytes) { return Client::Parse(bytes, events.emplace_back()); }}));
  return events;
}

void TestService::AwaitSearching(const std::string& name) {
  v1::Run run;
  Eventually([&] { return (run = Get(name)).progress().scenarios() > 0 || run.has_end_time(); });
  CHECK_GT(run.progress().scenarios(), 0) << run.DebugString();
}

std::string TestService::CreateToken(const std::string& name, const std::string& role) const {
  Child command({Binary(), "tokens", "create", name, "--role", role, "--state-dir", state_dir()});
  CHECK_EQ(command.Wait(), 0) << command.errors();
  return std::string(absl::StripAsciiWhitespace(command.output()));
}

v1::Run LongRun() {
  v1::Run run;
  run.mutable_spec()->mutable_subject()->mutable_target()->set_install(InstalledPostgres());
  v1::Verification& search = *run.mutable_spec()->mutable_verification();
  search.set_seed(1);
  search.set_jobs(1);
  search.set_duration_seconds(3600);
  return run;
}

v1::Run ShortRun(int scenarios) {
  v1::Run run = LongRun();
  run.mutable_spec()->mutable_verification()->set_scenarios(scenarios);
  return run;
}

v1::Run LongFailingRun() {
  v1::Run run = LongRun();
  v1::File& script = *run.mutable_spec()->mutable_subject()->add_setup_sql();
  script.set_name("loses_rows.sql");
  script.set_content(kLosesRows);
  return run;
}

}  // namespace pgresidue
