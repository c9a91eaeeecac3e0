#pragma once

#include <optional>
#include <string_view>

namespace pgresidue {
namespace v1 {
class Finding;
class JobResult;
class Progress;
class RunSpec;
}  // namespace v1

// Receives what a job has to say while it runs. Called from one thread.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // A new phase, or an advance from 0 to 1 within one; a few times a second at most.
  virtual void Phase(std::string_view phase, std::optional<double> fraction) = 0;
  // The same, with the counts of a search.
  virtual void Searching(const v1::Progress& progress) = 0;
  // A sentence that the user should see at once.
  virtual void Notice(std::string_view text) = 0;
  // A finding, when it is first complete. The job's result has it again, with final counts.
  virtual void Found(const v1::Finding& finding) = 0;
  // A file to keep with the run, such as a build log. The same name replaces it.
  virtual void Artifact(std::string_view name, std::string_view content) = 0;
  // A job within this one has ended, and is worth keeping as a run with this label.
  virtual void InnerJob(const v1::RunSpec& /*spec*/, std::string_view /*label*/,
                        std::string_view /*value*/, const v1::JobResult& /*result*/) {}
};

}  // namespace pgresidue
