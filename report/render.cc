#include "report/render.h"

#include "google/protobuf/json/json.h"
#include "report/bench/render.h"
#include "report/documents/report.h"

namespace pgresidue::report {

absl::StatusOr<std::string> Render(const v1::Run& run, v1::ReportFormat format,
                                   const SummaryOptions& options) {
  switch (format) {
    case v1::REPORT_FORMAT_TERMINAL:
      return Summary(run, options);
    case v1::REPORT_FORMAT_JSON:
      return ToJson(run);
    case v1::REPORT_FORMAT_JUNIT:
      return JunitReport(run, options.rerun);
    case v1::REPORT_FORMAT_MARKDOWN:
      return MarkdownReport(run, options.rerun);
    case v1::REPORT_FORMAT_HTML:
      return HtmlReport(run, options.rerun);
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
