#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "base/status.h"

namespace pgresidue {

// Names a service among those that share a store.
using OwnerId = std::int64_t;
// The owner of what `serve` accepted, across its restarts.
inline constexpr OwnerId kServeOwner = 1;

// Locks among the services that share a store. They are bytes of one file, so the kernel releases
// them when their holder dies and nothing is left to clean up. Thread-safe.
class StoreLocks {
 public:
  static absl::StatusOr<std::unique_ptr<StoreLocks>> Open(const std::filesystem::path& folder);
  // Locks that nobody shares, for a process that only reads.
  static absl::StatusOr<std::unique_ptr<StoreLocks>> OfNoStore();
  StoreLocks(const StoreLocks&) = delete;
  ~StoreLocks();

  // Waits until nobody else is setting the store up. Switching to WAL mode cannot share a file.
  void BeginSetup() const;
  void EndSetup() const;

  // False if another service is that owner.
  bool TryOwn(OwnerId owner) const;
  // Whether another service is that owner.
  bool IsAlive(OwnerId owner) const;

  // The right to run jobs, alone or beside other services. False if another service bars it.
  bool TryUseMachine(bool exclusive) const;
  void ReleaseMachine() const;

 private:
  explicit StoreLocks(int descriptor) : descriptor_(descriptor) {}
  int descriptor_;
};

}  // namespace pgresidue
