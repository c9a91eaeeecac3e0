#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/status.h"
#include "pgresidue/v1/target.pb.h"
#include "verifier/postgres/server.h"
#include "verifier/reporter.h"

namespace pgresidue {

// One side of a run, built and ready to start any number of servers.
class Side {
 public:
  virtual ~Side() = default;

  virtual const v1::ServerDescription& description() const = 0;

  // Whether its pgtt is the release that we pin, whose bugs patches/pgtt/known.json lists.
  virtual bool has_pinned_pgtt() const = 0;

  // Starts a private cluster with the subject's settings and set-up SQL, or attaches. May be
  // called in a forked child. INVALID_ARGUMENT if the server refuses a setting or the set-up SQL.
  virtual absl::StatusOr<std::unique_ptr<Server>> Start() const = 0;
};

struct Sides {
  std::unique_ptr<Side> target;
  std::unique_ptr<Side> baseline;  // Null if there is none.
};

// Refuses a subject that contradicts itself or is past a limit. Quick and thread-safe.
absl::Status ValidateSubject(const v1::Subject& subject);

// Fetches, patches and builds what the cache lacks. `assertions` applies to what we build.
absl::StatusOr<Sides> Provision(const v1::Subject& subject, bool assertions,
                                const std::filesystem::path& cache, Reporter& reporter);

}  // namespace pgresidue
