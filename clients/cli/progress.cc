#include "clients/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "clients/cli/output.h"
#include "report/format.h"
#include "report/summary.h"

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

std::string Describe(const v1::Progress& progress, bool with_bar) {
  std::string text = Printable(absl::StrReplaceAll(progress.phase(), {{"\n", " "}}));
  if (progress.fraction() >= 0 && progress.has_fraction()) {
    const double done = std::min(progress.fraction(), 1.0);
    const std::string filled(static_cast<int>(done * kBarWidth), '#');
    const int percent = static_cast<int>(done * 100);
    text = with_bar ? absl::StrFormat("[%-*s] %3d%% %s", kBarWidth, filled, percent, text)
                    : absl::StrFormat("%s, %d%%", text, percent);
  }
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
  if (event.has_finding()) {
    const v1::Finding& finding = event.finding();
    Say(absl::StrCat("found ", finding.property(), " (", report::Standing(finding),
                     "): ", finding.summary()));
  }
}

void ProgressDisplay::ShowProgress(const v1::Progress& progress, Clock::time_point now) {
  if (const int columns = columns_(); columns > 0) {
    bar_ = Describe(progress, true).substr(0, columns - 1);
    write_(absl::StrCat(kEraseLine, bar_));
    return;
  }
  if (progress.phase() != phase_) {
    phase_ = progress.phase();
    phase_start_ = now;
  } else if (now < next_line_) {
    return;
  }
  next_line_ = now + std::clamp<Clock::duration>((now - phase_start_) / 2, 5s, 5min);
  Say(Describe(progress, false));
}

void ProgressDisplay::Say(std::string_view line) {
  write_(absl::StrCat(bar_.empty() ? "" : kEraseLine, "pgresidue: ", Printable(line), "\n", bar_));
}

void ProgressDisplay::Clear() {
  if (!std::exchange(bar_, "").empty()) write_(kEraseLine);
}

}  // namespace pgresidue::cli
