#include "verifier/execute/running_time.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace pgresidue {

std::optional<RunningTime::Sample> RunningTime::Take() const {
  const std::string stat = ReadFile(absl::StrCat("/proc/", pid_, "/stat")).value_or("");
  // After the name come the state and, from the twelfth on, the ticks in user and kernel mode.
  const std::vector<std::string> fields =
      absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
  if (fields.size() < 13) return std::nullopt;
  const auto ticks = std::stoll(fields[11]) + std::stoll(fields[12]);
  return Sample{Clock::now(), std::chrono::milliseconds(1000 * ticks / sysconf(_SC_CLK_TCK)),
                fields[0] == "S"};
}

bool RunningTime::DeservesMore(Patience patience) {
  constexpr int kMostExtensions = 2;
  const std::optional<Sample> now = Take();
  if (!now) return false;
  if (last_) {
    waited_ += now->time - last_->time;
    own_ += now->asleep ? now->time - last_->time : now->computed - last_->computed;
  }
  last_ = now;
  if (waited_ < patience * 3 / 4 || own_ >= patience * 2 / 3 || extensions_ == kMostExtensions)
    return false;
  waited_ = {};
  ++extensions_;
  return true;
}

}  // namespace pgresidue
