#include "clients/cli/commands/report_files.h"

#include <unistd.h>

#include <array>
#include <map>

#include "base/files.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output.h"
#include "report/render.h"
#include "report/rerun.h"

namespace pgresidue::cli {
namespace {

struct Format {
  std::string_view option;
  v1::ReportFormat format;
};

constexpr std::array kFormats = {
    Format{"junit", v1::REPORT_FORMAT_JUNIT}, Format{"markdown", v1::REPORT_FORMAT_MARKDOWN},
    Format{"html", v1::REPORT_FORMAT_HTML},   Format{"csv", v1::REPORT_FORMAT_CSV},
    Format{"text", v1::REPORT_FORMAT_TEXT},   Format{"chart", v1::REPORT_FORMAT_CHART}};

absl::StatusOr<ReportFile> FileOf(const Value& value) {
  if (value.text == "-") return ReportFile::StandardOutput();
  absl::StatusOr<ReportFile> file = ReportFile::At(value.Path());
  return file.ok() ? file : value.Error(file.status().message());
}

report::CallerFlags FlagsOf(const Arguments& arguments) {
  report::CallerFlags flags = {arguments.Text("server")};
  if (const Value* file = arguments.Find("tls-ca")) flags.tls_ca = file->Path();
  for (const Value& file : arguments.All("known")) flags.known.push_back(file.Path());
  for (const Value& file : arguments.All("expect")) flags.expect.push_back(file.Path());
  return flags;
}

}  // namespace

absl::Status WriteReport(const Value& value, std::string_view report, std::string& summary) {
  ASSIGN_OR_RETURN(const ReportFile file, FileOf(value));
  if (file.is_standard_output()) {
    WriteAll(STDERR_FILENO, Printable(std::exchange(summary, ""))).IgnoreError();
  }
  return file.Write(report);
}

absl::Status CheckReportFiles(const Arguments& arguments) {
  std::vector<std::string_view> options = {"json", "lcov", "corpus"};
  RETURN_IF_ERROR(arguments.AtMostOne({"detach", "artifact", "lcov"}));
  for (const Format& format : kFormats) {
    RETURN_IF_ERROR(arguments.AtMostOne({"detach", "artifact", format.option}));
    options.push_back(format.option);
  }
  std::map<std::string, std::string_view> taken;
  for (const std::string_view option : options) {
    const Value* value = arguments.Find(option);
    if (value == nullptr) continue;
    ASSIGN_OR_RETURN(const ReportFile file, FileOf(*value));
    std::error_code ignored;
    const std::string place =
        file.is_standard_output()
            ? "standard output"
            : std::filesystem::weakly_canonical(value->Path(), ignored).string();
    if (const auto [other, is_new] = taken.emplace(place, option);
        !is_new && !place.empty() && place != "/dev/null") {
      return value->Error("--" + std::string(other->second) + " already takes " + place);
    }
  }
  return absl::OkStatus();
}

std::string Rerun(const v1::Run& run, const Arguments& arguments) {
  return report::RerunCommand(run, FlagsOf(arguments));
}

absl::Status WriteReports(const Arguments& arguments, const v1::Run& run, std::string& summary) {
  absl::Status status;
  for (const Format& format : kFormats) {
    const Value* value = arguments.Find(format.option);
    if (value == nullptr) continue;
    const auto text = report::Render(run, format.format, {.caller = FlagsOf(arguments)});
    status.Update(text.ok() ? WriteReport(*value, *text, summary)
                            : value->Error(text.status().message()));
  }
  return status;
}

absl::Status ReportError(const Arguments& arguments, const absl::Status& error) {
  v1::Run run;
  run.set_reason(error.message());
  run.set_state(ExitCode(error) == 2 ? v1::Run::STATE_REFUSED : v1::Run::STATE_FINISHED);
  if (run.state() == v1::Run::STATE_FINISHED) run.set_verdict(v1::VERDICT_INCONCLUSIVE);
  std::string no_summary;
  WriteReports(arguments, run, no_summary).IgnoreError();
  return error;
}

}  // namespace pgresidue::cli
