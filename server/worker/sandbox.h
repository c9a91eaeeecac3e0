#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/guarded_folder.h"
#include "base/status.h"
#include "pgresidue/v1/host.pb.h"

namespace pgresidue {

// A place for one worker, made by bubblewrap. It has processes, System V segments, temporary
// folders and a network of its own. Of the host's files it sees the system's programs, ours, and
// what it is shown. It forks, so the process must have one thread.
class Sandbox {
 public:
  // What it writes on disk goes in `scratch`. The `hidden` paths stay out of sight whatever is
  // shown, and so do the usual places of the user's credentials.
  static absl::StatusOr<Sandbox> Create(GuardedFolder scratch,
                                        std::vector<std::filesystem::path> hidden);

  // Shows a file or a folder read-only, under its own name. One that does not exist is left out.
  absl::Status Show(const std::filesystem::path& path);
  // The same under the canonical name `place`.
  absl::Status ShowAs(const std::filesystem::path& source, const std::filesystem::path& place);
  // Shows a read-only file with this content.
  absl::Status ShowText(std::string_view content, const std::filesystem::path& place);
  // Gives it a new, empty folder to write at `place`, and returns where that is on the host: in the
  // scratch folder, unless `parent` is given.
  absl::StatusOr<std::filesystem::path> AddScratch(const std::filesystem::path& place,
                                                   const std::filesystem::path& parent = {});
  void ShareNetwork() { has_network_ = true; }

  // Creates a folder that the worker can write, within one that AddScratch returned.
  static absl::Status MakeWritable(const std::filesystem::path& folder);

  // Runs a worker on the request, and hands its messages to `receive` until that returns false.
  // Passes on a stop request. No process is left when it returns. It is an error if the worker ends
  // first, or has written over `max_bytes`, where 0 is no limit. Call it once.
  absl::Status Run(const v1::WorkerRequest& request, std::int64_t max_bytes,
                   const std::function<bool(v1::WorkerMessage&)>& receive);

 private:
  Sandbox() = default;
  absl::Status ShowSystem();
  absl::Status ShowOurselves();
  absl::Status AddTemporaryFolders();
  std::filesystem::path NewName();
  std::filesystem::path SourceOf(const std::filesystem::path& place) const;
  absl::StatusOr<Program> Command();
  absl::Status CheckSize(std::int64_t max_bytes) const;

  std::vector<GuardedFolder> folders_;  // The first is the scratch folder.
  std::vector<std::filesystem::path> hidden_;
  // By the place that they make, bubblewrap's arguments before it. A parent sorts first.
  std::map<std::filesystem::path, std::vector<std::string>> mounts_;
  std::map<std::filesystem::path, std::filesystem::path> links_;
  std::vector<std::filesystem::path> writable_;  // On the host.
  std::filesystem::path program_;
  std::filesystem::path temporary_;
  bool has_network_ = false;
  int names_ = 0;
};

// The worker in a sandbox calls this first. It gives up root, and keeps the programs that it starts
// from looking into it or speaking in its name.
absl::Status EnterSandbox();

}  // namespace pgresidue
