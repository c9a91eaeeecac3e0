#include "clients/cli/report/command.h"

#include <unistd.h>

#include <array>
#include <map>

#include "base/files.h"
#include "clients/cli/bench/render.h"
#include "clients/cli/commands.h"
#include "clients/cli/output.h"
#include "clients/cli/report/report.h"
#include "clients/cli/rerun.h"

namespace pgresidue::cli {
namespace {

struct Format {
  std::string_view option;
  std::string (*of_run)(const v1::Run&, const std::string& rerun) = nullptr;
  std::string (*of_benchmark)(const v1::BenchmarkResult&) = nullptr;
};

constexpr std::array kFormats = {Format{"junit", JunitReport}, Format{"markdown", MarkdownReport},
                                 Format{"html", HtmlReport}, Format{"csv", nullptr, BenchmarkCsv},
                                 Format{"chart", nullptr, BenchmarkChart}};

absl::StatusOr<ReportFile> FileOf(const Value& value) {
  if (value.text == "-") return ReportFile::StandardOutput();
  absl::StatusOr<ReportFile> file = ReportFile::At(value.Path());
  return file.ok() ? file : value.Error(file.status().message());
}

absl::Status Write(const Value& value, std::string_view report, std::string& summary) {
  ASSIGN_OR_RETURN(const ReportFile file, FileOf(value));
  if (file.is_standard_output()) {
    WriteAll(STDERR_FILENO, Printable(std::exchange(summary, ""))).IgnoreError();
  }
  return file.Write(report);
}

}  // namespace

OptionGroup ReportOptions() {
  return {"Reports (- is standard output)",
          {{"junit", "FILE", "JUnit XML, for a CI system"},
           {"markdown", "FILE", "Markdown, for a mail or a job summary"},
           {"html", "FILE", "One self-contained page"}}};
}

OptionGroup BenchmarkReportOptions() {
  return {"A benchmark's reports",
          {{"csv", "FILE", "A row for each cell"}, {"chart", "FILE", "A log-scale chart, as SVG"}}};
}

absl::Status CheckReportFiles(const Arguments& arguments) {
  std::vector<std::string_view> options = {"json"};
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

absl::Status WriteReports(const Arguments& arguments, const v1::Run& run, std::string& summary) {
  const std::string rerun = RerunCommand(run, arguments);
  absl::Status status;
  for (const Format& format : kFormats) {
    const Value* value = arguments.Find(format.option);
    if (value == nullptr) continue;
    if (format.of_run != nullptr) {
      status.Update(Write(*value, format.of_run(run, rerun), summary));
    } else if (run.spec().has_benchmark()) {
      status.Update(Write(*value, format.of_benchmark(run.benchmark()), summary));
    } else {
      status.Update(value->Error(run.name() + " is not a benchmark"));
    }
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
