#include "report/render.h"

#include "google/protobuf/json/json.h"
#include "report/bench/render.h"
#include "report/documents/report.h"
#include "report/local_paths.h"
#include "report/summary.h"

namespace pgresidue::report {

absl::StatusOr<std::string> Render(const v1::Run& run, v1::ReportFormat format,
                                   const RenderOptions& options) {
  const std::string rerun = RerunCommand(run, options.caller);
  switch (format) {
    case v1::REPORT_FORMAT_TERMINAL:
      return Summary(run, {options.verbose, rerun});
    case v1::REPORT_FORMAT_JSON:
      return ToJson(run);
    case v1::REPORT_FORMAT_JUNIT:
      return JunitReport(run, rerun);
    case v1::REPORT_FORMAT_MARKDOWN:
    case v1::REPORT_FORMAT_TEXT: {
      const v1::Run shown = WithoutLocalPaths(run);
      return (format == v1::REPORT_FORMAT_TEXT ? TextReport : MarkdownReport)(
          shown, RerunCommand(shown, WithoutLocalPaths(options.caller)));
    }
    case v1::REPORT_FORMAT_HTML:
      return HtmlReport(run, rerun);
    case v1::REPORT_FORMAT_CSV:
    case v1::REPORT_FORMAT_CHART:
      if (!run.spec().has_benchmark())
        return absl::InvalidArgumentError(run.name() + " is not a benchmark");
      return (format == v1::REPORT_FORMAT_CSV ? BenchmarkCsv : BenchmarkChart)(run.benchmark());
    default:
      return absl::InvalidArgumentError("format: it must be one of ReportFormat's");
  }
}

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = true;
  options.always_print_fields_with_no_presence = true;
  std::string json;
  // It fails only for an Any or an invalid time, and our messages have neither.
  google::protobuf::json::MessageToJsonString(message, &json, options).IgnoreError();
  return json;
}

}  // namespace pgresidue::report
