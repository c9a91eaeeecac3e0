// Measures the service's promises on the real binary:
//   bazel/run run //server/testing:benchmark -- kills [COUNT] | pages [RUNS] | watchers [COUNT] |
//   cancel
// Exits with 1 if something that was acknowledged is lost or something is left behind.

#include <httplib.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <map>
#include <random>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "server/store/store.h"
#include "server/testing/testing.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Passes each event to `on_event`, until the run ends or the call does.
absl::Status Watch(Client& client, const std::string& name,
                   const std::function<void(const v1::RunEvent&)>& on_event,
                   const std::function<bool()>& keep_waiting = {}) {
  v1::WatchRunRequest request;
  request.set_name(name);
  const auto on_message = [&](std::string_view bytes) {
    v1::RunEvent event;
    CHECK_OK(Client::Parse(bytes, event));
    on_event(event);
    return absl::OkStatus();
  };
  return client.Exchange("WatchRun", request.SerializeAsString(), 0s, {on_message, keep_waiting});
}

// The events that a client has seen, by run and number.
using Acknowledged = std::map<std::string, std::map<std::int64_t, v1::RunEvent>>;

// Until the service dies: starts a run that finds something, watches it, and meanwhile creates and
// cancels others, so that the kill often falls within a write.
void Load(Client& client, Acknowledged& seen, std::atomic<bool>& found) {
  v1::CreateRunRequest create;
  *create.mutable_run() = LongFailingRun();
  const absl::StatusOr<v1::Run> first = client.Call<v1::Run>("CreateRun", create);
  if (!first.ok()) return;
  auto& events = seen[first->name()];
  const std::jthread watcher([&] {
    Watch(client, first->name(), [&](const v1::RunEvent& event) {
      events[event.number()] = event;
      if (event.has_finding()) found = true;
    }).IgnoreError();
  });
  for (absl::StatusOr<v1::Run> run; (run = client.Call<v1::Run>("CreateRun", create)).ok();) {
    seen[run->name()];
    v1::CancelRunRequest cancel;
    cancel.set_name(run->name());
    client.Call<v1::Run>("CancelRun", cancel).IgnoreError();
    std::this_thread::sleep_for(20ms);
  }
}

int Kills(int count) {
  TestService service;
  Acknowledged seen;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  int survivors = 0;
  int requeued = 0;
  RunId next = 1;
  service.Start();
  for (int kill = 0; kill < count; ++kill) {
    Acknowledged round;
    std::atomic<bool> found = false;
    std::jthread load([&] { Load(service.client(), round, found); });
    // However slow the machine is, some kills must come after a finding.
    if (kill % 10 == 0) CHECK(Eventually([&] { return found.load(); }));
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 1500));
    const Footprint footprint(service.process().pid());
    service.Kill();
    load.join();
    if (!footprint.Vanishes()) ++survivors;
    service.Start();
    // Runs are numbered in order; the last may have been stored and never acknowledged.
    for (; service.Cancel(RunName(next)).ok(); ++next) {
      if (service.Await(RunName(next)).starts() > 1) ++requeued;
    }
    seen.merge(round);
  }

  int events = 0;
  int findings = 0;
  int lost = 0;
  for (const auto& [name, acknowledged] : seen) {
    const std::vector<v1::RunEvent> stored = service.Watch(name);
    for (const auto& [number, event] : acknowledged) {
      ++events;
      if (number > std::ssize(stored) ||
          stored[number - 1].time().nanos() != event.time().nanos()) {
        ++lost;
      }
      if (!event.has_finding()) continue;
      ++findings;
      if (std::ranges::count(stored.back().ended().findings(), event.finding().fingerprint(),
                             &v1::Finding::fingerprint) == 0) {
        ++lost;
      }
    }
  }
  std::printf("%d kills, %d runs started again; acknowledged %zu runs, %d events, %d findings\n",
              count, requeued, seen.size(), events, findings);
  std::printf("lost: %d; kills that left a process or a cluster: %d\n", lost, survivors);
  return lost + survivors == 0 ? 0 : 1;
}

void Fill(const std::string& state_dir, int runs) {
  const std::unique_ptr<Store> store = Store::Open(state_dir + "/store").value();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  for (int i = 0; i < runs; ++i) {
    NewRun run = {.run = LongRun(), .target = i % 2 == 0 ? "18" : "15"};
    (*run.run.mutable_labels())["branch"] = absl::StrCat(random() % 20);
    (*run.run.mutable_labels())["odd"] = absl::StrCat(i % 2);
    if (i < 50) (*run.run.mutable_labels())["first"] = "yes";
    Ending ending;
    ending.result.set_verdict(random() % 5 == 0 ? v1::VERDICT_FAIL : v1::VERDICT_PASS);
    CHECK_OK(store->End(store->Create(run, kServeOwner, 0).value().id, ending));
  }
}

int Pages(int runs) {
  // Filling is quick only where a flush is free.
  const TemporaryFolder memory = TemporaryFolder::Create("/dev/shm").value();
  std::array<TestService, 2> services;
  for (const int size : {runs / 10, runs}) {
    TestService& service = services[size == runs ? 1 : 0];
    const std::string filled = memory.path() / absl::StrCat(size);
    Fill(filled, size);
    std::filesystem::copy(filled, service.state_dir(), std::filesystem::copy_options::recursive);
    service.Start({"--http=127.0.0.1:0", "--http-public"});
  }
  const auto compare = [&](const std::string& name, const auto& ask) {
    std::array<std::vector<double>, 2> times;
    for (int call = 0; call < 102; ++call) {
      const Clock::time_point start = Clock::now();
      ask(services[call % 2]);
      times[call % 2].push_back(1000 * SecondsSince(start));
    }
    std::printf("%-26s %6.2f ms with %d runs, %6.2f ms with %d: x%.2f\n", name.c_str(),
                Median(times[0]), runs / 10, Median(times[1]), runs,
                Median(times[1]) / Median(times[0]));
  };
  std::map<std::string, v1::RunFilter> filters;
  filters["verdict"].set_verdict(v1::VERDICT_FAIL);
  (*filters["label of the oldest runs"].mutable_labels())["first"] = "yes";
  filters["label and verdict"].set_verdict(v1::VERDICT_FAIL);
  (*filters["label and verdict"].mutable_labels())["branch"] = "7";
  filters["two common, never both"].set_target("18");
  (*filters["two common, never both"].mutable_labels())["odd"] = "1";
  filters["target and time"].set_target("15");
  filters["target and time"].mutable_since()->set_seconds(1);
  for (const auto& [name, filter] : filters) {
    v1::ListRunsRequest request;
    *request.mutable_filter() = filter;
    compare(name, [&](TestService& service) {
      CHECK_OK(service.client().Call<v1::ListRunsResponse>("ListRuns", request));
    });
  }
  for (const char* path : {"/", "/?by=commits", "/runs?verdict=fail", "/runs/7", "/findings",
                           "/benchmarks", "/badge.svg?target=18"}) {
    compare(path, [&](TestService& service) {
      int port = 0;
      CHECK(RE2::PartialMatch(service.process().errors(), "http://127.0.0.1:([0-9]+)", &port));
      const httplib::Result page = httplib::Client("127.0.0.1", port).Get(path);
      CHECK(page && page->status == httplib::OK_200) << path;
    });
  }
  return 0;
}

// A field of a file in /proc that is made of words.
double ProcessWord(pid_t process, const char* file, const std::string& after, int offset) {
  const Words words = absl::StrSplit(ReadFile(absl::StrCat("/proc/", process, "/", file)).value(),
                                     absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
  const auto found = std::ranges::find_if(words, [&](auto& word) { return word.ends_with(after); });
  return std::stod(words.at(found - words.begin() + offset));
}

double CpuSeconds(pid_t process) {
  const auto ticks = [&](int field) { return ProcessWord(process, "stat", ")", field); };
  return (ticks(12) + ticks(13)) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

// The same scenarios, in turn with one watcher and with many; one of the many never reads.
int Watchers(int count) {
  TestService service;
  service.Start();
  v1::Run run = LongRun();
  run.mutable_spec()->mutable_verification()->set_jobs(0);
  run.mutable_spec()->mutable_verification()->set_duration_seconds(6);
  const std::int64_t scenarios = service.Await(service.Create(run)).stats().scenarios();
  run.mutable_spec()->mutable_verification()->set_scenarios(scenarios);
  std::vector<std::unique_ptr<Client>> clients(count);
  for (auto& client : clients) client = Client::To({service.address()}).value();
  std::array<std::vector<double>, 2> seconds;
  std::array<std::vector<double>, 2> cpu;
  for (const int many : {0, 1, 1, 0, 0, 1, 1, 0, 0, 1}) {
    const double cpu_before = CpuSeconds(service.process().pid());
    const std::string name = service.Create(run);
    std::atomic<bool> ended = false;
    std::vector<std::jthread> watchers;
    watchers.reserve(count);
    for (int i = 0; i < many * count; ++i) {
      watchers.emplace_back([&, i] {
        CHECK_OK(Watch(*clients[i], name, [&](const v1::RunEvent&) {
          if (i == 0) ended.wait(false);
        }));
      });
    }
    seconds[many].push_back(service.Await(name).stats().search_seconds());
    ended = true;
    ended.notify_all();
    watchers.clear();
    cpu[many].push_back(CpuSeconds(service.process().pid()) - cpu_before);
  }
  std::printf("search: %.2f s alone, %.2f s with %d watchers: x%.3f\n", Median(seconds[0]),
              Median(seconds[1]), count, Median(seconds[1]) / Median(seconds[0]));
  std::printf("the service's CPU for a run: %.2f s alone, %.2f s with them; peak memory %.0f MB\n",
              Median(cpu[0]), Median(cpu[1]),
              ProcessWord(service.process().pid(), "status", "VmHWM:", 1) / 1024);
  return 0;
}

int Cancel() {
  TestService service;
  service.Start();
  v1::Run build;
  // An argument that no cached build has.
  build.mutable_spec()->mutable_subject()->add_configure_args(
      absl::StrCat("--with-extra-version=", getpid()));
  for (const v1::Run& run : {LongRun(), build}) {
    const std::string name = service.Create(run);
    CHECK(Eventually([&] {
      const v1::Progress progress = service.Get(name).progress();
      return progress.scenarios() > 0 || progress.phase().starts_with("configuring");
    }));
    std::this_thread::sleep_for(2s);
    const std::string phase = service.Get(name).progress().phase();
    const Clock::time_point start = Clock::now();
    CHECK_OK(service.Cancel(name));
    service.Await(name);
    std::printf("cancelled in %.2f s while %s\n", SecondsSince(start), phase.c_str());
  }
  return 0;
}

}  // namespace
}  // namespace pgresidue

int main(int count, char** words) {
  const std::string_view what = count > 1 ? words[1] : "";
  const auto size = [&](int usual) {
    CHECK(count < 3 || (absl::SimpleAtoi(words[2], &usual) && usual > 0)) << "not a count";
    return usual;
  };
  if (what == "kills") return pgresidue::Kills(size(100));
  if (what == "pages") return pgresidue::Pages(size(100'000));
  if (what == "watchers") return pgresidue::Watchers(size(200));
  if (what == "cancel") return pgresidue::Cancel();
  std::fputs("usage: benchmark kills [COUNT] | pages [RUNS] | watchers [COUNT] | cancel\n", stderr);
  return 2;
}
