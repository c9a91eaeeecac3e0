#include "postgres/cluster/edges.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <sstream>

namespace pgresidue {

absl::StatusOr<std::unique_ptr<EdgeLog>> EdgeLog::Create(const std::filesystem::path& file,
                                                         const std::string& traced) {
  const int descriptor = open(file.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  void* map =
      descriptor >= 0 && ftruncate(descriptor, sizeof(EdgeMap)) == 0
          ? mmap(nullptr, sizeof(EdgeMap), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
          : MAP_FAILED;
  const int error = errno;
  close(descriptor);
  if (map == MAP_FAILED) return absl::ErrnoToStatus(error, "cannot map " + file.string());
  std::unique_ptr<EdgeLog> log(new EdgeLog(static_cast<EdgeMap*>(map)));
  std::istringstream lines(traced);
  for (uint32_t first = 0, last = 0, interest = 0; lines >> first >> last >> interest;) {
    if (first <= last && last < EdgeMap::kSlots)
      log->stretches_[first] = {last, static_cast<Interest>(interest)};
  }
  return log;
}

EdgeLog::~EdgeLog() { munmap(map_, sizeof(EdgeMap)); }

void EdgeLog::Reset() {
  std::atomic_ref(map_->logged) = taken_ = 0;
  for (const auto& [first, stretch] : stretches_)
    std::fill_n(map_->wanted.begin() + first, stretch.last_slot + 1 - first, stretch.interest);
}

std::vector<Edge> EdgeLog::Take() {
  std::vector<Edge> edges;
  // The server under test can write anything here.
  for (const uint32_t logged = std::min(std::atomic_ref(map_->logged).load(), EdgeMap::kLogLength);
       taken_ < logged; ++taken_) {
    const uint32_t slot = map_->log[taken_];
    if (const auto next = stretches_.upper_bound(slot); next != stretches_.begin())
      edges.push_back({slot, std::prev(next)->second.interest});
  }
  return edges;
}

}  // namespace pgresidue
