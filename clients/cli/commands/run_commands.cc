// The commands whose result is one run.

#include "absl/strings/str_cat.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/merge.h"
#include "clients/cli/commands/report_files.h"
#include "clients/cli/commands/runner.h"
#include "pgresidue/v1/service.pb.h"
#include "report/summary.h"

namespace pgresidue::cli {
namespace {

absl::Status ReadArtifact(const Context& context, const std::string& run, const std::string& name,
                          const std::function<absl::Status(std::string_view)>& on_data) {
  v1::ReadArtifactRequest request;
  request.set_run(run);
  request.set_artifact(name);
  return context.client.Exchange("ReadArtifact", request.SerializeAsString(),
                                 std::chrono::seconds(0),
                                 {[&](std::string_view bytes) -> absl::Status {
                                   v1::ReadArtifactResponse chunk;
                                   RETURN_IF_ERROR(Client::Parse(bytes, chunk));
                                   return on_data(chunk.data());
                                 }});
}

absl::Status WriteArtifact(const Context& context, const v1::Run& run, const std::string& name,
                           const Value& file, std::string& summary) {
  std::string content;
  RETURN_IF_ERROR(ReadArtifact(context, run.name(), name, [&](std::string_view data) {
    content += data;
    return absl::OkStatus();
  }));
  return WriteReport(file, content, summary);
}

absl::Status WriteLcov(const Context& context, const v1::Run& run, std::string& summary) {
  const Value* file = context.arguments.Find("lcov");
  if (file == nullptr) return absl::OkStatus();
  if (!run.has_coverage()) return file->Error("the run counted no lines");
  return WriteArtifact(context, run, "coverage.info", *file, summary);
}

// A search of a fixed number of scenarios leaves the file as it is, so that it can be repeated.
absl::Status WriteCorpus(const Context& context, const v1::Run& run, std::string& summary) {
  const Value* file = context.arguments.Find("corpus");
  if (file == nullptr || run.spec().verification().has_scenarios() ||
      std::ranges::count(run.artifacts(), "corpus", &v1::Artifact::name) == 0)
    return absl::OkStatus();
  return WriteArtifact(context, run, "corpus", *file, summary);
}

// Returns the exit code for a report that could not be written, or 0.
int Report(const Context& context, const v1::Run& run) {
  const Arguments& arguments = context.arguments;
  std::string text =
      report::Summary(run, {.verbose = arguments.IsOn("verbose"), .rerun = Rerun(run, arguments)});
  absl::Status status = WriteReports(arguments, run, text);
  status.Update(WriteLcov(context, run, text));
  status.Update(WriteCorpus(context, run, text));
  const google::protobuf::Message& whole = run;
  const bool of_faults = arguments.command->name == "faults" && run.has_fault_report();
  status.Update(context.output.Report(text, of_faults ? run.fault_report() : whole));
  if (status.ok()) return 0;
  Say(status.message());
  return ExitCode(status);
}

Exit ReportEnd(const Context& context, const v1::Run& run) {
  const int unwritten = Report(context, run);
  if (run.state() == v1::Run::STATE_REFUSED && !context.output.TextReachesStandardError()) {
    Say(run.reason());
  }
  // A report that is missing must not pass, nor hide a failure.
  return ExitCode(run) != 0 ? ExitCode(run) : unwritten;
}

// The run as far as it was seen, for when the service is lost.
v1::Run Unfinished(v1::Run run, const absl::Status& error) {
  const bool failed = std::ranges::any_of(run.findings(), &v1::Finding::fails_run);
  run.set_state(v1::Run::STATE_FINISHED);
  run.set_verdict(failed ? v1::VERDICT_FAIL : v1::VERDICT_INCONCLUSIVE);
  run.set_reason(absl::StrCat("the run's end was not seen: ", error.message()));
  return run;
}

}  // namespace

Exit RunAndReport(const Context& context) {
  const bool detach = context.arguments.IsOn("detach");
  if (detach && context.is_private) {
    return context.arguments.Find("detach")->Error("it needs --server");
  }
  ASSIGN_OR_RETURN(const v1::Run wanted, MakeRun(context.arguments, context.host));
  ASSIGN_OR_RETURN(v1::Run run, Submit(context.client, wanted));
  for (const std::string& notice : run.notices()) Say(notice);
  if (detach) {
    RETURN_IF_ERROR(context.output.Report(run.name() + "\n", run));
    return 0;
  }
  ProgressDisplay display = ProgressDisplay::OnStandardError();
  display.Say(run.spec().has_verification() ? absl::StrCat(run.name(), ", seed ", run.seed())
                                            : run.name());
  const absl::StatusOr<v1::Run> ended = Follow(context.client, run.name(), OnInterrupt::kCancel,
                                               display, [&](const v1::RunEvent& event) {
                                                 display.Show(event);
                                                 if (event.has_finding())
                                                   *run.add_findings() = event.finding();
                                               });
  display.Clear();
  run = ended.ok() ? *ended : Unfinished(run, ended.status());
  return ReportEnd(context, run);
}

Exit WatchRun(const Context& context) {
  ProgressDisplay display = ProgressDisplay::OnStandardError();
  ASSIGN_OR_RETURN(
      const v1::Run run,
      Follow(context.client, FullRunName(context.arguments.operands[0]), OnInterrupt::kLeave,
             display, [&](const v1::RunEvent& event) { display.Show(event); }));
  display.Clear();
  return ReportEnd(context, run);
}

Exit MergeRuns(const Context& context) {
  ASSIGN_OR_RETURN(const v1::Run run, MergeOperands(context.client, context.arguments));
  return ReportEnd(context, run);
}

Exit ShowRun(const Context& context) {
  const std::string name = FullRunName(context.arguments.operands[0]);
  RETURN_IF_ERROR(context.arguments.AtMostOne({"artifact", "json"}));
  if (const Value* artifact = context.arguments.Find("artifact")) {
    RETURN_IF_ERROR(ReadArtifact(context, name, artifact->text, [](std::string_view data) {
      return ReportFile::StandardOutput().Write(data);
    }));
    return 0;
  }
  v1::GetRunRequest request;
  request.set_name(name);
  ASSIGN_OR_RETURN(const v1::Run run, context.client.Call<v1::Run>("GetRun", request));
  return Report(context, run);
}

}  // namespace pgresidue::cli
