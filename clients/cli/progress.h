#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::cli {

// Shows a run's events as they come. On a terminal, progress is one line that is redrawn; elsewhere
// it is a plain line for each phase, and then ever more seldom. Not thread-safe.
class ProgressDisplay {
 public:
  using Clock = std::chrono::steady_clock;

  // `columns` returns the terminal's width, or 0 if there is no terminal.
  ProgressDisplay(std::function<void(std::string_view)> write, std::function<int()> columns)
      : write_(std::move(write)), columns_(std::move(columns)) {}
  static ProgressDisplay OnStandardError();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { Clear(); }

  void Show(const v1::RunEvent& event, Clock::time_point now = Clock::now());
  // A line that stays.
  void Say(std::string_view line);
  void Clear();

 private:
  void ShowProgress(const v1::Progress& progress, Clock::time_point now);

  std::function<void(std::string_view)> write_;
  std::function<int()> columns_;
  std::string bar_;
  std::string phase_;
  Clock::time_point phase_start_;
  double first_fraction_ = 0;
  Clock::time_point next_line_;
};

}  // namespace pgresidue::cli
