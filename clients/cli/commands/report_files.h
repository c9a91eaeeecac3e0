#pragma once

// The options that write a run's reports to files.

#include <string>

#include "base/status.h"
#include "clients/cli/input/arguments.h"

namespace pgresidue::v1 {
class Run;
}

namespace pgresidue::cli {

// INVALID_ARGUMENT if a report could not be written now, or if two would go to the same place.
absl::Status CheckReportFiles(const Arguments& arguments);

// The command that repeats the run, with the flags of this call that the run does not record.
std::string Rerun(const v1::Run& run, const Arguments& arguments);

// Writes each report that was asked for, even if another cannot be written. If one takes standard
// output, `summary` is printed on standard error and cleared.
absl::Status WriteReports(const Arguments& arguments, const v1::Run& run, std::string& summary);

// For a command that ends without a run: its reports give the error, so that a CI system shows
// that, and not the file of an earlier run. Returns the error.
absl::Status ReportError(const Arguments& arguments, const absl::Status& error);

// Writes one report to the value's file. If that is standard output, `summary` goes to standard
// error.
absl::Status WriteReport(const Value& value, std::string_view report, std::string& summary);

}  // namespace pgresidue::cli
