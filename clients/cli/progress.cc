#include "clients/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "clients/cli/output.h"
#include "report/finding.h"
#include "report/format.h"

namespace pgresidue::cli {
namespace {

using namespace std::chrono_literals;

constexpr int kBarWidth = 20;
constexpr std::string_view kEraseLine = "\r\x1b[K";

int TerminalColumns() {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (terminal != nullptr && terminal == std::string_view("dumb"))) {
    return 0;
  }
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// From the pace of the phase so far; empty while that says too little.
std::string TimeLeft(double from, double to, std::chrono::duration<double> elapsed) {
  if (elapsed < 3s || to - from < 0.02 || to >= 1) return "";
  const double seconds = elapsed.count() * (1 - to) / (to - from);
  return seconds < 55 ? absl::StrFormat(", about %.0f s left", 5 * std::ceil(seconds / 5))
                      : absl::StrFormat(", about %.0f min left", std::round(seconds / 60));
}

std::string Describe(const v1::Progress& progress, const std::string& time_left, bool with_bar) {
  std::string text = Printable(absl::StrReplaceAll(progress.phase(), {{"\n", " "}}));
  if (progress.fraction() >= 0 && progress.has_fraction()) {
    const double done = std::min(progress.fraction(), 1.0);
    const std::string filled(static_cast<int>(done * kBarWidth), '#');
    const int percent = static_cast<int>(done * 100);
    text = with_bar ? absl::StrFormat("[%-*s] %3d%% %s", kBarWidth, filled, percent, text)
                    : absl::StrFormat("%s, %d%%", text, percent);
  }
  text += time_left;
  if (progress.scenarios() == 0) return text;
  return absl::StrCat(text, ": ", report::Counted(progress.scenarios(), "scenario"), ", ",
                      report::Counted(progress.commits_checked(), "commit"));
}

}  // namespace

ProgressDisplay ProgressDisplay::OnStandardError() {
  return {[](std::string_view text) { WriteAll(STDERR_FILENO, text).IgnoreError(); },
          TerminalColumns};
}

void ProgressDisplay::Show(const v1::RunEvent& event, Clock::time_point now) {
  if (event.has_progress()) ShowProgress(event.progress(), now);
  if (event.has_notice()) Say(event.notice());
  // The summary counts those that cannot fail the run.
  if (event.finding().fails_run() || event.finding().undecided()) {
    const v1::Finding& finding = event.finding();
    Say(absl::StrCat("found ", finding.property(), " (", report::Standing(finding),
                     "): ", finding.summary()));
  }
}

void ProgressDisplay::ShowProgress(const v1::Progress& progress, Clock::time_point now) {
  const bool is_new = progress.phase() != phase_;
  if (is_new) {
    phase_ = progress.phase();
    phase_start_ = now;
    first_fraction_ = progress.fraction();
  }
  const std::string time_left = TimeLeft(first_fraction_, progress.fraction(), now - phase_start_);
  if (const int columns = columns_(); columns > 0) {
    bar_ = Describe(progress, time_left, true).substr(0, columns - 1);
    write_(absl::StrCat(kEraseLine, bar_));
    return;
  }
  if (!is_new && now < next_line_) return;
  next_line_ = now + std::clamp<Clock::duration>((now - phase_start_) / 2, 5s, 5min);
  Say(Describe(progress, time_left, false));
}

void ProgressDisplay::Say(std::string_view line) {
  write_(absl::StrCat(bar_.empty() ? "" : kEraseLine, "pgresidue: ", Printable(line), "\n", bar_));
}

void ProgressDisplay::Clear() {
  if (!std::exchange(bar_, "").empty()) write_(kEraseLine);
}

}  // namespace pgresidue::cli
