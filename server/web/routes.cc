#include "server/web/routes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "re2/re2.h"
#include "server/api/service.h"

namespace pgresidue {
namespace {

using report::ParameterOf;
using report::Query;

constexpr char kPlainText[] = "text/plain; charset=utf-8";
constexpr int kRunsInGrid = 500;
constexpr int kRunsInChart = 100;
constexpr std::size_t kMostOpenRunsShown = 50;

const Caller& Visitor() {
  static const Caller visitor = {"", v1::ROLE_READER};
  return visitor;
}

absl::Status SetDate(const Query& query, const std::string& name,
                     google::protobuf::Timestamp& timestamp) {
  absl::Time time;
  if (!absl::ParseTime("%Y-%m-%d", ParameterOf(query, name), &time, nullptr))
    return absl::InvalidArgumentError(name + " must be a date such as 2026-01-31");
  timestamp.set_seconds(absl::ToUnixSeconds(time));
  return absl::OkStatus();
}

absl::StatusOr<v1::RunFilter> FilterOf(const Query& query) {
  v1::RunFilter filter;
  filter.set_target(absl::StripAsciiWhitespace(ParameterOf(query, "target")));
  filter.set_benchmark_cell(ParameterOf(query, "cell"));
  for (const auto& [name, value] : query) {
    if (name != "label" || value.empty()) continue;
    const std::pair<std::string, std::string> label =
        absl::StrSplit(absl::StripAsciiWhitespace(value), absl::MaxSplits('=', 1));
    (*filter.mutable_labels())[label.first] = label.second;
  }
  if (const std::string word = ParameterOf(query, "verdict"); !word.empty()) {
    v1::Verdict verdict = {};
    if (!v1::Verdict_Parse("VERDICT_" + absl::AsciiStrToUpper(word), &verdict))
      return absl::InvalidArgumentError("verdict must be pass, fail or inconclusive");
    filter.set_verdict(verdict);
  }
  if (!ParameterOf(query, "since").empty())
    RETURN_IF_ERROR(SetDate(query, "since", *filter.mutable_since()));
  if (!ParameterOf(query, "until").empty())
    RETURN_IF_ERROR(SetDate(query, "until", *filter.mutable_until()));
  return filter;
}

struct RunList {
  std::vector<v1::Run> runs;
  std::string next;
};

absl::StatusOr<RunList> ListedRuns(Service& service, const Query& query, int page_size) {
  v1::ListRunsRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), FilterOf(query));
  request.set_page_size(page_size);
  request.set_page_token(ParameterOf(query, "page"));
  ASSIGN_OR_RETURN(v1::ListRunsResponse page, service.ListRuns(Visitor(), request));
  return RunList{{std::make_move_iterator(page.mutable_runs()->begin()),
                  std::make_move_iterator(page.mutable_runs()->end())},
                 page.next_page_token()};
}

absl::StatusOr<Resource> Front(Service& service, const Query& query) {
  ASSIGN_OR_RETURN(RunList list, ListedRuns(service, query, kRunsInGrid));
  // A busy target must not push a quiet one off the first page.
  if (query.size() == query.count("by")) {
    ASSIGN_OR_RETURN(const std::vector<v1::Run> newest, service.store().NewestOfEachTarget());
    for (const v1::Run& run : newest) {
      if (std::ranges::count(list.runs, run.name(), &v1::Run::name) == 0) list.runs.push_back(run);
    }
  }
  ASSIGN_OR_RETURN(const std::vector<OpenJob> jobs, service.store().OpenJobs());
  std::vector<v1::Run> open;
  for (const OpenJob& job : jobs) {
    if (open.size() == kMostOpenRunsShown) break;
    if (absl::StatusOr<v1::Run> run = service.store().Get(job.id); run.ok())
      open.push_back(*std::move(run));
  }
  return Resource{report::FrontPage(open, list.runs, query, list.next)};
}

// A filter by state leaves the service's pages short, so as many are joined as it takes.
absl::StatusOr<v1::ListFindingsResponse> ListedFindings(Service& service, const Query& query,
                                                        int enough) {
  constexpr int kMostPages = 40;
  v1::ListFindingsRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), FilterOf(query));
  request.set_page_size(enough);
  if (const std::string word = ParameterOf(query, "state"); !word.empty()) {
    v1::FindingRecord::State state = {};
    if (!v1::FindingRecord::State_Parse("STATE_" + absl::AsciiStrToUpper(word), &state))
      return absl::InvalidArgumentError("state must be open, known or fixed");
    request.set_state(state);
  }
  v1::ListFindingsResponse all;
  all.set_next_page_token(ParameterOf(query, "page"));
  for (int pages = 0; pages < kMostPages && all.findings_size() < enough; ++pages) {
    request.set_page_token(all.next_page_token());
    ASSIGN_OR_RETURN(const v1::ListFindingsResponse page, service.ListFindings(Visitor(), request));
    all.mutable_findings()->MergeFrom(page.findings());
    all.set_next_page_token(page.next_page_token());
    if (page.next_page_token().empty()) break;
  }
  return all;
}

absl::StatusOr<Resource> FindingList(Service& service, const Query& query) {
  ASSIGN_OR_RETURN(const v1::ListFindingsResponse page, ListedFindings(service, query, 50));
  return Resource{report::FindingListPage({page.findings().begin(), page.findings().end()}, query,
                                          page.next_page_token())};
}

absl::StatusOr<Resource> OneFinding(Service& service, const std::string& fingerprint,
                                    bool repro_alone) {
  v1::ListFindingsRequest request;
  request.set_fingerprint_prefix(fingerprint);
  ASSIGN_OR_RETURN(const v1::ListFindingsResponse page, service.ListFindings(Visitor(), request));
  auto record =
      std::ranges::find(page.findings(), "findings/" + fingerprint, &v1::FindingRecord::name);
  if (page.findings_size() == 1) record = page.findings().begin();
  if (record == page.findings().end())
    return absl::NotFoundError("no stored finding has this fingerprint");
  const auto is_stored = [&](const std::string& run) {
    RunId id = 0;
    return RE2::FullMatch(run, R"(runs/(\d+))", &id) && service.store().Get(id).ok();
  };
  if (!repro_alone) return Resource{report::FindingPage(*record, is_stored)};
  const v1::Finding& finding = record->finding();
  std::string repro = finding.repro_sql() + finding.isolation_spec() + finding.pgbench_script();
  for (const v1::File& script : finding.workload().scripts()) repro += script.content();
  return Resource{repro, kPlainText};
}

}  // namespace

absl::StatusOr<Resource> Route(Service& service, const std::string& path, const Query& query) {
  if (path == "/") return Front(service, query);
  if (path == "/style.css") return Resource{report::SiteStyle(), "text/css; charset=utf-8"};
  if (path == "/findings") return FindingList(service, query);
  if (path == "/runs") {
    ASSIGN_OR_RETURN(const RunList list, ListedRuns(service, query, 0));
    return Resource{report::RunListPage(list.runs, query, list.next)};
  }
  if (path == "/benchmarks") {
    const bool of_cell = !ParameterOf(query, "cell").empty();
    ASSIGN_OR_RETURN(const RunList list,
                     ListedRuns(service, query, of_cell ? kRunsInChart : kRunsInGrid));
    return Resource{
        (of_cell ? report::CellPage : report::BenchmarkListPage)(list.runs, query, list.next)};
  }
  if (path == "/badge.svg") {
    ASSIGN_OR_RETURN(const RunList list, ListedRuns(service, query, kRunsInChart));
    ASSIGN_OR_RETURN(const v1::ListFindingsResponse found,
                     ListedFindings(service, query, kRunsInGrid));
    return Resource{report::Badge(list.runs, {found.findings().begin(), found.findings().end()}),
                    "image/svg+xml"};
  }
  RunId id = 0;
  std::string name;
  std::string ending;
  if (RE2::FullMatch(path, R"(/runs/(\d+))", &id)) {
    ASSIGN_OR_RETURN(const v1::Run run, service.store().Get(id));
    return Resource{report::RunPage(run)};
  }
  if (RE2::FullMatch(path, R"(/runs/(\d+)/changes)", &id)) {
    ASSIGN_OR_RETURN(const v1::Run run, service.store().Get(id));
    ASSIGN_OR_RETURN(const std::string marked, service.store().GetArtifact(id, "changes.txt"));
    return Resource{report::ChangesPage(run, marked)};
  }
  if (RE2::FullMatch(path, R"(/runs/(\d+)/artifacts/(.+))", &id, &name)) {
    ASSIGN_OR_RETURN(std::string content, service.store().GetArtifact(id, name));
    return Resource{std::move(content), kPlainText};
  }
  if (RE2::FullMatch(path, "/findings/(.+?)(/repro)?", &name, &ending))
    return OneFinding(service, name, !ending.empty());
  return absl::NotFoundError("there is no such page");
}

}  // namespace pgresidue
