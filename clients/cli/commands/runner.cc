#include "clients/cli/commands/runner.h"

#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "clients/cli/interrupts.h"
#include "pgresidue/v1/service.pb.h"

namespace pgresidue::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kPatienceToSubmit = 2s;
constexpr auto kPatienceToFollow = 5min;
constexpr auto kRetryPause = 250ms;
constexpr std::size_t kMaxRequestBytes = 16 << 20;

}  // namespace

absl::StatusOr<v1::Run> Submit(Client& client, const v1::Run& run) {
  v1::CreateRunRequest request;
  *request.mutable_run() = run;
  std::random_device random;
  request.set_request_id(absl::StrCat(random(), "-", random(), "-", random(), "-", random()));
  if (request.ByteSizeLong() > kMaxRequestBytes) {
    return absl::InvalidArgumentError("the files to send are over the limit of 16 MB in all");
  }
  const Clock::time_point deadline = Clock::now() + kPatienceToSubmit;
  while (true) {
    absl::StatusOr<v1::Run> created = client.Call<v1::Run>("CreateRun", request);
    if (!absl::IsUnavailable(created.status()) || Interrupts() > 0 || Clock::now() > deadline) {
      return created;
    }
    std::this_thread::sleep_for(kRetryPause);
  }
}

absl::StatusOr<v1::Run> Follow(Client& client, const std::string& name, OnInterrupt on_interrupt,
                               ProgressDisplay& display,
                               const std::function<void(const v1::RunEvent&)>& on_event) {
  v1::WatchRunRequest watch;
  watch.set_name(name);
  std::optional<v1::Run> ended;
  bool cancelled = false;
  bool has_answered = on_interrupt == OnInterrupt::kCancel;
  std::optional<Clock::time_point> away_since;
  Clock::time_point tell_of_queue = Clock::now() + 5s;

  const Client::Receiver receiver = {
      .on_message = [&](std::string_view bytes) -> absl::Status {
        v1::RunEvent event;
        RETURN_IF_ERROR(Client::Parse(bytes, event));
        has_answered = true;
        away_since.reset();
        watch.set_after_event(event.number());
        on_event(event);
        if (event.has_ended()) ended = event.ended();
        return absl::OkStatus();
      },
      .keep_waiting =
          [&] {
            if (watch.after_event() == 0 && Clock::now() > tell_of_queue) {
              display.Say(name + " waits for its turn");
              tell_of_queue = Clock::time_point::max();
            }
            return cancelled || Interrupts() == 0;
          }};

  while (true) {
    const Clock::time_point start = Clock::now();
    absl::Status status = client.Exchange("WatchRun", watch.SerializeAsString(), 0s, receiver);
    if (ended) return *std::move(ended);
    if (Interrupts() > 0 && !cancelled) {
      if (on_interrupt == OnInterrupt::kLeave) return absl::CancelledError(name + " goes on");
      display.Say("stopping; interrupt again to leave without the results");
      v1::CancelRunRequest cancel;
      cancel.set_name(name);
      RETURN_IF_ERROR(client.Call<v1::Run>("CancelRun", cancel, 10s).status());
      cancelled = true;
      continue;
    }
    if (status.ok()) return absl::InternalError("the watch ended before " + name + " did");
    // A quiet run has no event to show that the service is back.
    if (Clock::now() - start > 1min) away_since.reset();
    if (!absl::IsUnavailable(status) || !has_answered || cancelled) return status;
    if (!away_since) {
      away_since = Clock::now();
      display.Say(absl::StrCat(status.message(), "; trying again"));
    }
    if (Clock::now() - *away_since > kPatienceToFollow) return status;
    std::this_thread::sleep_for(kRetryPause);
  }
}

int ExitCode(const v1::Run& run) {
  if (run.state() == v1::Run::STATE_REFUSED) return 2;
  if (run.verdict() == v1::VERDICT_PASS) return 0;
  return run.verdict() == v1::VERDICT_FAIL ? 1 : 3;
}

}  // namespace pgresidue::cli
