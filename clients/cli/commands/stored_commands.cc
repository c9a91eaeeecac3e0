// The commands on stored runs and findings.

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/runner.h"
#include "pgresidue/v1/service.pb.h"
#include "report/finding.h"
#include "report/format.h"
#include "report/kinds.h"
#include "report/names.h"
#include "report/phrases.h"
#include "report/render.h"
#include "report/saved_findings.h"

namespace pgresidue::cli {
namespace {

constexpr std::uint64_t kPageSize = 500;

absl::Status SetTime(const Value& value, google::protobuf::Timestamp& timestamp) {
  absl::Time time = absl::InfinitePast();
  for (const char* format : {absl::RFC3339_full, "%Y-%m-%d%ET%H:%M:%S", "%Y-%m-%d %H:%M:%S",
                             "%Y-%m-%d%ET%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    if (absl::ParseTime(format, value.text, absl::LocalTimeZone(), &time, nullptr)) break;
  }
  if (const auto ago = value.Seconds(); ago.ok() && absl::ascii_isalpha(value.text.back())) {
    time = absl::Now() - absl::Seconds(*ago);
  }
  if (time == absl::InfinitePast()) {
    return value.Error("it must be like 2026-01-31, '2026-01-31 14:05', RFC 3339, 12h or 7d");
  }
  timestamp.set_seconds(absl::ToUnixSeconds(time));
  timestamp.set_nanos(static_cast<int>(
      absl::ToInt64Nanoseconds(time - absl::FromUnixSeconds(timestamp.seconds()))));
  return absl::OkStatus();
}

absl::StatusOr<v1::RunFilter> MakeFilter(const Arguments& arguments) {
  v1::RunFilter filter;
  RETURN_IF_ERROR(AddLabels(arguments, *filter.mutable_labels()));
  if (const Value* value = arguments.Find("verdict")) {
    v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;
    v1::Verdict_Parse("VERDICT_" + absl::AsciiStrToUpper(report::EnumWord(value->text)), &verdict);
    if (verdict == v1::VERDICT_UNSPECIFIED)
      return value->Error("it must be pass, fail or inconclusive");
    filter.set_verdict(verdict);
  }
  if (const Value* value = arguments.Find("target")) {
    const bool is_path = value->text.find_first_of("./~") == 0;
    filter.set_target(is_path ? value->Path().string() : value->text);
  }
  if (const Value* value = arguments.Find("since")) {
    RETURN_IF_ERROR(SetTime(*value, *filter.mutable_since()));
  }
  if (const Value* value = arguments.Find("until")) {
    RETURN_IF_ERROR(SetTime(*value, *filter.mutable_until()));
  }
  return filter;
}

// Joins pages until --limit items are there. `count` says how many a response has.
template <typename Response, typename Request>
absl::StatusOr<Response> ListPages(const Context& context, std::string_view method, Request request,
                                   int (Response::*count)() const) {
  ASSIGN_OR_RETURN(*request.mutable_filter(), MakeFilter(context.arguments));
  ASSIGN_OR_RETURN(std::uint64_t limit, context.arguments.Or("limit", "50").Number(0, INT32_MAX));
  if (limit == 0) limit = INT32_MAX;
  Response all;
  do {
    request.set_page_size(static_cast<int>(std::min(kPageSize, limit - (all.*count)())));
    request.set_page_token(all.next_page_token());
    ASSIGN_OR_RETURN(const Response page, context.client.Call<Response>(method, request));
    all.MergeFrom(page);
    all.set_next_page_token(page.next_page_token());
  } while (!all.next_page_token().empty() && std::cmp_less((all.*count)(), limit));
  if (!all.next_page_token().empty()) Say("there may be more; raise --limit");
  return all;
}

absl::StatusOr<v1::FindingRecord> FindFinding(const Context& context, std::string_view operand) {
  v1::ListFindingsRequest request;
  request.set_fingerprint_prefix(absl::StripPrefix(operand, "findings/"));
  if (const Value* run = context.arguments.Find("run")) request.set_run(FullRunName(run->text));
  ASSIGN_OR_RETURN(const auto page,
                   context.client.Call<v1::ListFindingsResponse>("ListFindings", request));
  if (page.findings_size() == 1 && !request.fingerprint_prefix().empty()) return page.findings(0);
  return absl::InvalidArgumentError(
      absl::StrCat(page.findings().empty() ? "no stored finding's" : "more than one",
                   " fingerprint starts with '", request.fingerprint_prefix(), "'"));
}

absl::StatusOr<v1::Run> GetRun(const Context& context, const std::string& name) {
  v1::GetRunRequest request;
  request.set_name(name);
  return context.client.Call<v1::Run>("GetRun", request);
}

std::string Section(std::string_view title,
                    const google::protobuf::RepeatedPtrField<v1::Finding>& findings) {
  std::string text = absl::StrCat(title, ": ", findings.size(), "\n");
  for (const v1::Finding& finding : findings)
    text += report::Indented(report::FindingInBrief(finding), 2);
  return text;
}

}  // namespace

Exit ListRuns(const Context& context) {
  ASSIGN_OR_RETURN(const auto list, ListPages(context, "ListRuns", v1::ListRunsRequest(),
                                              &v1::ListRunsResponse::runs_size));
  std::vector<std::vector<std::string>> rows = {
      {"RUN", "CREATED", "JOB", "RESULT", "FINDINGS", "COMMITS", "SEED", "TARGET", "LABELS"}};
  for (const v1::Run& run : list.runs()) {
    rows.push_back(
        {run.name(), report::LocalTime(run.create_time().seconds()),
         report::TraitsOf(run.spec()).command, report::Outcome(run),
         report::Grouped(run.findings_size()),
         report::Grouped(std::max(run.stats().commits_checked(), run.progress().commits_checked())),
         report::TraitsOf(run.spec()).has_seed ? absl::StrCat(run.seed()) : "-",
         report::TargetName(run), report::Labels(run)});
  }
  RETURN_IF_ERROR(context.output.Report(report::Table(rows), list));
  return 0;
}

Exit CancelRuns(const Context& context) {
  v1::ListRunsResponse list;
  for (const std::string& operand : context.arguments.operands) {
    v1::CancelRunRequest request;
    request.set_name(FullRunName(operand));
    ASSIGN_OR_RETURN(*list.add_runs(), context.client.Call<v1::Run>("CancelRun", request));
  }
  std::string text;
  ProgressDisplay display = ProgressDisplay::OnStandardError();
  for (v1::Run& run : *list.mutable_runs()) {
    if (!run.has_end_time()) {
      ASSIGN_OR_RETURN(run, Follow(context.client, run.name(), OnInterrupt::kLeave, display,
                                   [](const v1::RunEvent&) {}));
    }
    absl::StrAppend(&text, run.name(),
                    run.cancelled() ? " is cancelled: " : " had ended: ", report::Outcome(run),
                    "\n");
  }
  const google::protobuf::Message& only = list.runs(0);
  RETURN_IF_ERROR(context.output.Report(text, list.runs_size() == 1 ? only : list));
  return 0;
}

Exit DeleteRuns(const Context& context) {
  for (const std::string& operand : context.arguments.operands) {
    v1::DeleteRunRequest request;
    request.set_name(FullRunName(operand));
    RETURN_IF_ERROR(context.client.Call<google::protobuf::Empty>("DeleteRun", request).status());
    Say("deleted " + request.name());
  }
  RETURN_IF_ERROR(context.output.Report("", google::protobuf::Empty()));
  return 0;
}

Exit CompareRuns(const Context& context) {
  v1::CompareRunsRequest request;
  request.set_base_run(FullRunName(context.arguments.operands[0]));
  request.set_run(FullRunName(context.arguments.operands[1]));
  ASSIGN_OR_RETURN(const auto changes,
                   context.client.Call<v1::CompareRunsResponse>("CompareRuns", request));
  ASSIGN_OR_RETURN(const v1::Run before, GetRun(context, request.base_run()));
  ASSIGN_OR_RETURN(const v1::Run after, GetRun(context, request.run()));
  std::string text = absl::StrCat(
      "From ", request.base_run(), report::AtCommit(before), " to ", request.run(),
      report::AtCommit(after), "\n", Section("New", changes.new_findings()),
      Section("Fixed", changes.fixed_findings()), Section("Not met", changes.not_met_findings()),
      Section("Still there", changes.remaining_findings()));
  for (const v1::ThroughputChange& change : changes.throughput()) {
    absl::StrAppendFormat(&text, "Throughput: %.0f to %.0f %s (x%.2f)\n", change.before(),
                          change.after(), change.measure(), change.ratio());
  }
  for (const std::string& caveat : changes.caveats()) {
    absl::StrAppend(&text, "Note: ", caveat, "\n");
  }
  RETURN_IF_ERROR(context.output.Report(text, changes));
  return 0;
}

Exit ListFindings(const Context& context) {
  v1::ListFindingsRequest request;
  if (const Value* run = context.arguments.Find("run")) request.set_run(FullRunName(run->text));
  if (const Value* value = context.arguments.Find("state")) {
    v1::FindingRecord::State state = {};
    v1::FindingRecord::State_Parse("STATE_" + absl::AsciiStrToUpper(value->text), &state);
    if (state == v1::FindingRecord::STATE_UNSPECIFIED)
      return value->Error("it must be open, known or fixed");
    request.set_state(state);
  }
  ASSIGN_OR_RETURN(const auto list, ListPages(context, "ListFindings", request,
                                              &v1::ListFindingsResponse::findings_size));
  std::vector<std::vector<std::string>> rows = {
      {"FINGERPRINT", "STATE", "PROPERTY", "ORIGIN", "FAILS", "RUNS", "FIRST", "LAST", "SUMMARY"}};
  for (const v1::FindingRecord& record : list.findings()) {
    const v1::Finding& finding = record.finding();
    rows.push_back({finding.fingerprint(), report::StateOf(record.state()), finding.property(),
                    report::EnumWord(v1::Origin_Name(finding.origin())),
                    finding.fails_run() ? "yes" : "no", report::Grouped(record.run_count()),
                    record.first_run(), record.last_run(), finding.summary()});
  }
  RETURN_IF_ERROR(context.output.Report(report::Table(rows), list));
  return 0;
}

Exit ShowFinding(const Context& context) {
  ASSIGN_OR_RETURN(const v1::FindingRecord record,
                   FindFinding(context, context.arguments.operands[0]));
  const auto seen = [](const std::string& run, const std::string& commit, const auto& time) {
    return absl::StrCat(run, commit.empty() ? "" : " at ", commit.substr(0, 10), " (",
                        report::LocalTime(time.seconds()), ")");
  };
  const std::string history = absl::StrCat(
      "\nIt is ", report::StateOf(record.state()), record.fixed_run().empty() ? "" : ", as ",
      record.fixed_run(), record.fixed_run().empty() ? "" : " shows", ". Seen by ",
      report::Counted(record.run_count(), "run"), ": first ",
      seen(record.first_run(), record.first_commit(), record.first_time()), ", last ",
      seen(record.last_run(), record.last_commit(), record.last_time()), ".\n");
  std::vector<std::vector<std::string>> rows = {{"TARGET", "STATE", "LAST"}};
  for (const auto& each : record.occurrences())
    rows.push_back({each.target(), report::StateOf(each.state()), each.last_run()});
  RETURN_IF_ERROR(context.output.Report(
      report::FindingInFull(record.finding()) + history + report::Table(rows), record));
  return 0;
}

Exit AcceptFindings(const Context& context) {
  // A configuration file may name both, and then a flag chooses.
  const Value* known = context.arguments.Find("known");
  const Value* expect = context.arguments.Find("expect");
  const auto is_flag = [](const Value* value) {
    return value != nullptr && value->origin.starts_with("--");
  };
  const bool intends = is_flag(expect) || known == nullptr;
  const Value* file = intends ? expect : known;
  if (file == nullptr || (is_flag(known) && is_flag(expect)))
    return absl::InvalidArgumentError("findings accept needs --known FILE or --expect FILE");
  std::vector<v1::Finding> findings;
  std::string text;
  for (const std::string& operand : context.arguments.operands) {
    ASSIGN_OR_RETURN(const v1::FindingRecord record, FindFinding(context, operand));
    findings.push_back(record.finding());
    absl::StrAppend(&text, record.finding().fingerprint(), " is in ", file->text, "\n");
  }
  ASSIGN_OR_RETURN(const ReportFile destination, ReportFile::At(file->Path()));
  std::error_code ignored;
  ASSIGN_OR_RETURN(const std::string json, std::filesystem::is_regular_file(file->Path(), ignored)
                                               ? ReadText(file->Path())
                                               : "");
  const auto write = [&](const auto& content) -> Exit {
    RETURN_IF_ERROR(content.status());
    RETURN_IF_ERROR(destination.Write(report::ToJson(*content)));
    RETURN_IF_ERROR(context.output.Report(text, *content));
    return 0;
  };
  const std::string reason = context.arguments.Text("reason");
  return intends ? write(report::WithIntended(file->Path(), json, findings, reason))
                 : write(report::WithAccepted(file->Path(), json, findings, reason));
}

}  // namespace pgresidue::cli
