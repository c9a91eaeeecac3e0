#include "report/documents/page.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "report/finding.h"
#include "report/format.h"
#include "report/kinds.h"
#include "report/patch.h"
#include "report/phrases.h"

namespace pgresidue::report {
namespace {

constexpr int kMostBriefRepros = 20;

template <typename Map>
auto InOrder(const Map& map) {
  return std::map(map.begin(), map.end());
}

// Collects facts, leaving out those without a value.
class Facts {
 public:
  template <typename... Parts>
  void Add(std::string_view label, const Parts&... parts) {
    if (std::string value = absl::StrCat(parts...); !value.empty()) {
      rows_.emplace_back(label, std::move(value));
    }
  }

  // With no facts there is no section.
  void WriteTo(Page& page, std::string_view section = "") const {
    if (rows_.empty()) return;
    if (!section.empty()) page.Section(section);
    page.Facts(rows_);
  }

 private:
  Page::Rows rows_;
};

// What a reader must know before trusting the verdict.
void DescribeVerdict(const v1::Run& run, Page& page) {
  page.Verdict(Outcome(run), BriefReason(run));
  const v1::Evidence& evidence = run.evidence();
  Facts facts;
  facts.Add("Target", run.target().title());
  if (run.has_target()) facts.Add("Baseline", run.has_baseline() ? run.baseline().title() : "none");
  facts.Add("Shards", Shards(run));
  for (const auto& [kind, why] : InOrder(evidence.untested_table_kinds())) {
    facts.Add("Not tested", kind, " tables: ", why);
  }
  for (const auto& [kind, why] : InOrder(evidence.lost())) facts.Add("Lost", kind, ": ", why);
  for (const std::string& incident : Incidents(run)) facts.Add("Let go", incident);
  for (const std::string& statement : evidence.intended_changes_not_seen())
    facts.Add("Intended, but never seen", statement);
  facts.Add("Skipped", absl::StrJoin(evidence.skipped(), ", "));
  facts.Add("Only", absl::StrJoin(evidence.only(), ", "));
  if (!absl::StrContains(run.reason(), evidence.shortfall())) {
    facts.Add("Cut short", evidence.shortfall());
  }
  if (run.cancelled()) facts.Add("Cancelled", "before its end");
  if (run.verdict() == v1::VERDICT_INCONCLUSIVE) facts.Add("A pass needs", evidence.minimum());
  for (const std::string& notice : run.notices()) facts.Add("Notice", notice);
  facts.WriteTo(page);
  if (absl::StrContains(absl::StripAsciiWhitespace(run.reason()), '\n')) {
    page.Code("The reason in full", "text", run.reason());
  }
}

void DescribeRegress(const v1::RegressResult& regress, Page& page) {
  Facts facts;
  facts.Add("Tests", Grouped(regress.tests()));
  facts.Add("Failed on the target", regress.target_failures().empty() ? "none" : "",
            absl::StrJoin(regress.target_failures(), ", "));
  facts.Add("Failed on the baseline", absl::StrJoin(regress.baseline_failures(), ", "));
  facts.WriteTo(page, "Regression suite");
}

void DescribeExercised(const v1::Run& run, Detail detail, Page& page) {
  const v1::Stats& stats = run.stats();
  const v1::Evidence& evidence = run.evidence();
  if (stats.scenarios() == 0) return;
  Facts facts;
  facts.Add("Scenarios", Grouped(stats.scenarios()),
            stats.search_seconds() > 0 ? ", in " + TimeSpan(stats.search_seconds()) : "");
  facts.Add("Commits checked", Grouped(stats.commits_checked()));
  facts.Add("Steps", Grouped(stats.steps()), " of ", Counted(stats.steps_by_kind_size(), "kind"));
  for (const auto& [kind, count] : InOrder(stats.deletions_observed())) {
    facts.Add("Deletions observed", Grouped(count), " from ", kind, " tables");
  }
  facts.Add("Most tables in a commit", Grouped(stats.most_tables_listed()), " listed, ",
            Grouped(stats.most_tables_touched()), " touched");
  facts.Add("Compared", Compared(stats));
  facts.Add("Steered", Steered(run));
  facts.Add("Own settings varied", absl::StrJoin(evidence.own_settings_varied(), ", "));
  facts.Add("Also cut from", evidence.corpus());
  facts.Add("Disturbed", Disturbed(stats, /*by_kind=*/detail == Detail::kFull));
  facts.Add("Not judged", absl::StrJoin(Gaps(run), "; "));
  facts.Add("Global tables", evidence.global_tables());
  const char* skips = evidence.skips() == v1::Evidence::SKIPS_SEEN ? "Unused tables are skipped"
                                                                   : "No table is skipped";
  facts.Add(evidence.skips() == v1::Evidence::SKIPS_UNSPECIFIED ? "Skipping is unknown" : skips,
            evidence.skips_method());
  if (const v1::GateTrace& trace = stats.gate_trace(); trace.other_tables() > 0) {
    facts.Add("False positives", Grouped(trace.false_positives()), " of ",
              Counted(trace.other_tables(), "untouched table"),
              absl::StrFormat("; %.1f predicted", trace.predicted_false_positives()));
  }
  std::map<std::string, std::string> by_reason;
  for (const auto& [what, why] : InOrder(evidence.ruled_out())) {
    absl::StrAppend(&by_reason[why], by_reason[why].empty() ? "" : ", ", what);
  }
  for (const auto& [why, what] : by_reason) facts.Add("Ruled out", what, ": ", why);
  facts.WriteTo(page, "What was exercised");
  Facts dialect;
  for (const v1::DialectChoice& choice : evidence.global_dialect()) {
    if (detail == Detail::kBrief && choice.implementation() != "native") continue;
    dialect.Add(choice.implementation() + " " + choice.name(), choice.value(),
                choice.detail().empty() ? "" : " (" + choice.detail() + ")");
  }
  dialect.WriteTo(page, "The dialect of global tables");
  if (detail == Detail::kBrief) return;
  for (const auto& [title, counts] : {std::pair("Checks by property", &stats.checks_by_property()),
                                      {"Steps by kind", &stats.steps_by_kind()},
                                      {"Tables by kind", &stats.tables_by_kind()}}) {
    Page::Rows rows;
    for (const auto& [name, count] : InOrder(*counts)) rows.emplace_back(name, Grouped(count));
    if (!rows.empty()) page.Counts(title, rows);
  }
}

void AddServer(const std::string& side, const v1::ServerDescription& server, Facts& facts) {
  facts.Add(side + " source", server.source(),
            server.source_sha256().empty() ? "" : " (sha256 " + server.source_sha256() + ")");
  facts.Add(side + " commit", server.commit(),
            server.uncommitted_changes() ? " with uncommitted changes" : "");
  for (const v1::AppliedPatch& patch : server.patches()) {
    facts.Add(side + " patch", patch.name(), " (sha256 ", patch.sha256(), ")");
  }
  for (const v1::PassedOver& left : server.passed_over())
    facts.Add("Not applied", left.name(), ": ", left.reason());
  facts.Add(side + " extensions", absl::StrJoin(server.extensions(), ", "));
  if (server.assertions()) facts.Add(side + " assertions", "on");
}

void DescribeIdentity(const v1::Run& run, const std::string& rerun, Page& page) {
  Facts facts;
  facts.Add("Run", run.name());
  if (run.has_end_time()) {
    facts.Add("Ended", absl::FormatTime("%Y-%m-%d %H:%M UTC",
                                        absl::FromUnixSeconds(run.end_time().seconds()),
                                        absl::UTCTimeZone()));
  }
  if (TraitsOf(run.spec()).has_seed) facts.Add("Seed", run.seed());
  for (const auto& [key, value] : InOrder(run.labels())) facts.Add("Label", key, "=", value);
  AddServer("Target", run.target(), facts);
  for (const v1::Setting& setting : run.spec().subject().target_settings()) {
    facts.Add("Target setting", setting.name(), "=", setting.value());
  }
  AddServer("Baseline", run.baseline(), facts);
  for (const v1::Setting& setting : run.spec().subject().shared_settings()) {
    facts.Add("Setting of both", setting.name(), "=", setting.value());
  }
  facts.WriteTo(page, "The run");
  if (const std::string stat = Diffstat(run.target()); !stat.empty())
    page.Code("What the patches change", "text", stat);
  if (!rerun.empty()) page.Code("To run it again", "sh", rerun);
}

void DescribeEvidence(const v1::Finding& finding, Page& page) {
  if (!finding.expected().empty() || !finding.seen().empty()) {
    page.Comparison(finding.expected(), finding.seen());
  }
  const auto code = [&](std::string_view caption, const char* language, std::string_view text) {
    if (!text.empty()) page.Code(caption, language, text);
  };
  if (finding.has_difference()) page.Difference(finding.difference());
  code("Repro, for psql -X -v ON_ERROR_STOP=1 -f", "sql", finding.repro_sql());
  code("Repro, for PostgreSQL's isolationtester", "isolation", finding.isolation_spec());
  code("Repro, for pgbench", "sql", finding.pgbench_script());
  code("Backtrace", "text", absl::StrJoin(finding.backtrace(), "\n"));
  code("The end of the server's log", "text", finding.server_log());
}

std::string OriginInWords(const v1::Finding& finding) {
  if (finding.origin() == v1::ORIGIN_BASELINE) return "has this too";
  if (finding.origin() == v1::ORIGIN_PATCH)
    return finding.repro_passes_on_baseline() ? "passes the repro below" : "does not have this";
  return finding.origin_reason().empty() ? "there was none to compare with"
                                         : "could not be compared: " + finding.origin_reason();
}

void DescribeFindingForMail(const v1::Finding& finding, int number, Page& page) {
  page.Finding(absl::StrCat(number, ". ", finding.summary()), finding);
  Facts facts;
  facts.Add("The baseline", OriginInWords(finding));
  facts.Add("Accepted", finding.known_reason());
  facts.Add("It shows in", Rate(finding));
  if (!finding.other_forms().empty())
    facts.Add("Also seen", "in ", Counted(finding.other_forms_size(), "other form"),
              ", probably of the same cause");
  facts.WriteTo(page);
  if (number <= kMostBriefRepros) DescribeEvidence(finding, page);
}

}  // namespace

void Page::Difference(const v1::Difference& difference) {
  Code(difference.sql(), "text", SideBySide(difference));
}

void DescribeForMail(const v1::Run& run, const std::string& rerun, Page& page) {
  if (TraitsOf(run.spec()).measures) return Describe(run, rerun, Detail::kBrief, page);
  DescribeVerdict(run, page);
  int number = 0;
  Facts others;
  for (const v1::Finding& finding : run.findings()) {
    if (!finding.fails_run() && !finding.undecided()) {
      others.Add(finding.origin() == v1::ORIGIN_BASELINE ? "The baseline has this too" : "Accepted",
                 finding.summary());
      continue;
    }
    if (number == 0) page.Section("What is wrong");
    DescribeFindingForMail(finding, ++number, page);
  }
  others.WriteTo(page, "Also seen");
  if (run.has_regress()) DescribeRegress(run.regress(), page);
  Facts tested;
  if (run.stats().scenarios() > 0)
    tested.Add("Run", Counted(run.stats().scenarios(), "sequence"), " of statements, with ",
               Counted(run.stats().commits_checked(), "checked commit"));
  tested.Add("Statements that never ran", absl::StrJoin(run.evidence().step_kinds_not_run(), ", "));
  const std::vector<Listing> listings = PatchListings(run, 100);
  for (const Listing& listing : listings) tested.Add("The patch", listing.summary);
  tested.WriteTo(page, "What was tested");
  for (const Listing& listing : listings) {
    if (!listing.code.empty()) page.Code(listing.caption, listing.language, listing.code);
  }
  DescribeIdentity(run, rerun, page);
}

void DescribeFinding(const v1::Finding& finding, std::string_view number, bool in_full,
                     Page& page) {
  page.Finding(absl::StrCat(number, finding.property(), " (", Standing(finding), ")"), finding);
  Facts facts;
  facts.Add("Summary", finding.summary());
  facts.Add("Origin", finding.origin_reason());
  facts.Add("Accepted", finding.known_reason());
  facts.Add("Fingerprint", finding.fingerprint());
  if (!in_full) return facts.WriteTo(page);
  facts.Add("SQLSTATE", finding.sqlstate());
  facts.Add("Needs", absl::StrJoin(finding.features(), ", "));
  if (finding.occurrences() > 0) facts.Add("Met in", Counted(finding.occurrences(), "scenario"));
  if (finding.attempts() > 0) {
    facts.Add("Reproduced", finding.reproduced(), " of ", Counted(finding.attempts(), "time"),
              finding.minimal() ? "" : "; not fully shrunk",
              finding.repro_passes_on_baseline() ? "; it passes on the baseline" : "");
  }
  facts.Add("Rate", Rate(finding));
  for (const v1::Finding& form : finding.other_forms()) facts.Add("Other form", OtherForm(form));
  facts.WriteTo(page);
  DescribeEvidence(finding, page);
}

void Describe(const v1::Run& run, const std::string& rerun, Detail detail, Page& page) {
  DescribeVerdict(run, page);
  if (!run.findings().empty()) page.Section("Findings");
  int number = 0;
  for (const v1::Finding& finding : run.findings()) {
    const bool is_urgent = ++number <= kMostBriefRepros && finding.fails_run();
    DescribeFinding(finding, absl::StrCat(number, ". "), is_urgent || detail == Detail::kFull,
                    page);
  }
  if (!run.benchmark().cells().empty()) {
    page.Section("Benchmark");
    page.Benchmark(run.benchmark());
    if (!run.benchmark().sql().empty()) page.Code("What was timed", "sql", run.benchmark().sql());
  }
  for (const Listing& listing : PatchListings(run, detail == Detail::kFull ? 10'000 : 100)) {
    page.Section(listing.title);
    page.Facts({{"Result", listing.summary}});
    if (!listing.rows.empty()) page.Counts("By file", listing.rows);
    if (!listing.code.empty()) page.Code(listing.caption, listing.language, listing.code);
  }
  if (run.has_regress()) DescribeRegress(run.regress(), page);
  DescribeExercised(run, detail, page);
  DescribeIdentity(run, rerun, page);
}

std::string BriefReason(const v1::Run& run) {
  if (run.state() == v1::Run::STATE_QUEUED) return "it has not started";
  const std::string_view reason =
      absl::StripAsciiWhitespace(run.has_progress() ? run.progress().phase() : run.reason());
  return std::string(reason.substr(0, reason.find('\n')));
}

}  // namespace pgresidue::report
