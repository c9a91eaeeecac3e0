#include "report/summary.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "report/bench/render.h"
#include "report/faults.h"
#include "report/format.h"
#include "report/patch.h"

namespace pgresidue::report {
namespace {

constexpr std::size_t kLogLines = 40;

template <typename Value>
std::map<std::string, Value> Sorted(const google::protobuf::Map<std::string, Value>& map) {
  return {map.begin(), map.end()};
}

std::string Counts(const google::protobuf::Map<std::string, std::int64_t>& counts) {
  return absl::StrJoin(Sorted(counts), ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.first, " ", Grouped(entry.second));
  });
}

std::string_view Clause(std::string_view sentence) {
  return absl::StripSuffix(absl::StripTrailingAsciiWhitespace(sentence), ".");
}

std::string ServerLines(std::string_view label, const v1::ServerDescription& server, bool verbose) {
  std::string title = server.title();
  if (server.assertions()) title += ", assertions on";
  std::string text = Labelled(label, title);
  const auto add = [&](const auto&... parts) { text += Indented(absl::StrCat(parts...), 11); };
  if (!server.source().empty() && !absl::StrContains(title, server.source())) {
    add("from ", server.source());
  }
  if (!server.commit().empty()) {
    add("commit ", server.commit(),
        server.uncommitted_changes() ? " with uncommitted changes" : "");
  }
  if (verbose && !server.source_sha256().empty()) add("source sha256 ", server.source_sha256());
  for (const v1::AppliedPatch& patch : server.patches()) {
    add("patch ", patch.name(), " (sha256 ", patch.sha256().substr(0, verbose ? 64 : 16), ")");
  }
  if (!server.extensions().empty()) add("with ", absl::StrJoin(server.extensions(), ", "));
  if (!server.install().empty() && server.install() != server.source()) {
    add("installed in ", server.install());
  }
  return text;
}

std::string Servers(const v1::Run& run, bool verbose) {
  if (!run.has_target()) return "";
  std::string text = ServerLines("Target", run.target(), verbose);
  for (const v1::Setting& setting : run.spec().subject().target_settings()) {
    text += Indented(absl::StrCat(setting.name(), " = ", setting.value()), 11);
  }
  if (run.has_baseline()) return text + ServerLines("Baseline", run.baseline(), verbose);
  return run.spec().has_cleanup() || run.spec().has_bisection()
             ? text
             : text + Labelled("Baseline", "none");
}

std::string Skips(const v1::Evidence& evidence) {
  if (evidence.skips() == v1::Evidence::SKIPS_UNSPECIFIED && evidence.skips_method().empty()) {
    return "";
  }
  const char* answer = "unknown";
  if (evidence.skips() == v1::Evidence::SKIPS_SEEN) answer = "seen";
  if (evidence.skips() == v1::Evidence::SKIPS_NOT_SEEN) answer = "not seen";
  return Labelled("Skips", absl::StrCat(answer, evidence.skips_method().empty() ? "" : ": ",
                                        Clause(evidence.skips_method())));
}

std::string Gate(const v1::GateTrace& trace) {
  if (trace.other_tables() == 0) return "";
  const double percent = 100.0 / static_cast<double>(trace.other_tables());
  return Labelled(
      "Filter",
      absl::StrFormat("false positives %.3g%% seen, %.3g%% predicted (%s of %s)",
                      static_cast<double>(trace.false_positives()) * percent,
                      trace.predicted_false_positives() * percent, Grouped(trace.false_positives()),
                      Counted(trace.other_tables(), "untouched table")));
}

std::string Exercised(const v1::Run& run, bool verbose) {
  const v1::Stats& stats = run.stats();
  if (stats.scenarios() == 0) return "";
  std::string text = Labelled(
      "Exercised",
      absl::StrCat(Counted(stats.scenarios(), "scenario"), ", ",
                   Counted(stats.commits_checked(), "commit"), " checked",
                   stats.search_seconds() > 0 ? ", in " + TimeSpan(stats.search_seconds()) : ""));
  const auto add = [&](const auto&... parts) { text += Labelled("", absl::StrCat(parts...)); };
  if (stats.steps() > 0) {
    add(Counted(stats.steps(), "step"), " of ", Counted(stats.steps_by_kind_size(), "kind"),
        "; up to ", Counted(stats.most_tables_listed(), "table"), " listed and ",
        Grouped(stats.most_tables_touched()), " touched in a commit");
  }
  if (!stats.deletions_observed().empty()) {
    add("deletions at commit observed: ", Counts(stats.deletions_observed()));
  }
  for (const std::string& gap : Gaps(run)) add(gap);
  if (!run.evidence().global_tables().empty()) {
    add("global tables: ", run.evidence().global_tables(),
        stats.global_commits_checked() == 0
            ? ""
            : ", in " + Counted(stats.global_commits_checked(), "checked commit"));
  }
  if (stats.waits() + stats.deadlocks() > 0) {
    add(Counted(stats.waits(), "wait"), " for another session's lock, and ",
        Counted(stats.deadlocks(), "deadlock"));
  }
  if (!verbose) return text;
  return absl::StrCat(text, Labelled("Steps", Counts(stats.steps_by_kind())),
                      Labelled("Tables", Counts(stats.tables_by_kind())),
                      Labelled("Checks", Counts(stats.checks_by_property())),
                      Labelled("Digest", absl::StrFormat("%016x", stats.scenario_digest())));
}

// That of an extension is the same in every run, so it is shown only on request.
std::string DialectTable(const v1::Evidence& evidence, bool verbose) {
  std::vector<std::vector<std::string>> rows = {{"GLOBAL TABLES", "CHOICE", "ANSWER", ""}};
  for (const v1::DialectChoice& choice : evidence.global_dialect()) {
    if (!verbose && choice.implementation() != "native" && choice.pinned().empty()) continue;
    rows.push_back(
        {choice.implementation(), choice.name(),
         choice.value() + (choice.pinned().empty() ? "" : " (pinned: " + choice.pinned() + ")"),
         choice.detail()});
  }
  return rows.size() == 1 ? "" : Table(rows);
}

std::string Regress(const v1::RegressResult& regress) {
  const auto list = [](const auto& names) {
    return names.empty() ? "none" : absl::StrJoin(names, ", ");
  };
  std::string text = absl::StrCat(Counted(regress.tests(), "test"),
                                  "; failed on the target: ", list(regress.target_failures()));
  if (!regress.baseline_failures().empty()) {
    absl::StrAppend(&text, "; on the baseline: ", list(regress.baseline_failures()));
  }
  return Labelled("Regress", text);
}

std::string Limits(const v1::Run& run, bool verbose) {
  const v1::Evidence& evidence = run.evidence();
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [what, why] : Sorted(evidence.ruled_out())) by_reason[why].push_back(what);
  std::string text;
  for (const auto& [why, what] : by_reason) {
    text += Labelled(text.empty() ? "Ruled out" : "",
                     absl::StrCat(absl::StrJoin(what, ", "), ": ", Clause(why)));
  }
  for (const auto& [kind, why] : Sorted(evidence.lost())) {
    text += Labelled("Lost", absl::StrCat(kind, ": ", Clause(why)));
  }
  for (const std::string& incident : Incidents(run)) text += Labelled("Let go", incident);
  for (const auto& [kind, why] : Sorted(evidence.untested_table_kinds())) {
    text += Labelled("Untested", absl::StrCat(kind, " tables: ", Clause(why)));
  }
  if (!evidence.shortfall().empty() && !absl::StrContains(run.reason(), evidence.shortfall())) {
    text += Labelled("Cut short", evidence.shortfall());
  }
  if (!evidence.minimum().empty() && (verbose || run.verdict() == v1::VERDICT_INCONCLUSIVE)) {
    text += Labelled("Minimum", evidence.minimum());
  }
  for (const std::string& notice : run.notices()) text += Labelled("Notice", notice);
  return text;
}

std::string Identity(const v1::Run& run, const SummaryOptions& options) {
  std::string text;
  if (!run.name().empty()) text = Labelled("Run", run.name());
  for (const auto& [key, value] : Sorted(run.labels())) {
    text += Labelled("Label", absl::StrCat(key, "=", value));
  }
  if (!run.artifacts().empty()) {
    text +=
        Labelled("Artifacts", absl::StrJoin(run.artifacts(), ", ", [](auto* out, auto& artifact) {
                                out->append(artifact.name());
                              }) + " (see `runs show --artifact`)");
  }
  if (run.spec().has_verification() || run.spec().has_mutation())
    text += Labelled("Seed", absl::StrCat(run.seed()));
  if (const std::string shards = Shards(run); !shards.empty()) text += Labelled("Shards", shards);
  if (!options.rerun.empty()) absl::StrAppend(&text, "Rerun      ", options.rerun, "\n");
  return text;
}

std::string VerdictLines(const v1::Run& run) {
  if (run.state() == v1::Run::STATE_QUEUED) return "QUEUED\n";
  std::string_view reason = Clause(run.has_progress() ? run.progress().phase() : run.reason());
  std::string details;
  if (const std::size_t end = reason.find('\n'); end != std::string_view::npos) {
    details = absl::StrCat(absl::StripTrailingAsciiWhitespace(run.reason()), "\n\n");
    reason = absl::StripSuffix(Clause(reason.substr(0, end)), ":");
  }
  std::string line = absl::StrCat(Outcome(run), reason.empty() ? "" : ": ", reason, ".");
  const v1::Evidence& evidence = run.evidence();
  for (const auto& [kind, why] : Sorted(evidence.untested_table_kinds())) {
    absl::StrAppend(&line, " Not tested: ", kind, " tables.");
  }
  if (!evidence.skipped().empty()) {
    absl::StrAppend(&line, " Skipped: ", absl::StrJoin(evidence.skipped(), ", "), ".");
  }
  if (!evidence.only().empty())
    absl::StrAppend(&line, " Only: ", absl::StrJoin(evidence.only(), ", "), ".");
  if (run.cancelled() && !absl::StrContains(reason, "cancelled")) line += " Cancelled early.";
  return absl::StrCat(details, line, "\n");
}

std::string Heading(const v1::Finding& finding) {
  return absl::StrCat(finding.property(), " (", Standing(finding), ") ", finding.fingerprint(),
                      "\n");
}

std::string_view LastLines(std::string_view text) {
  std::size_t start = text.size();
  for (std::size_t lines = 0; lines <= kLogLines && start != 0; ++lines) {
    start = text.rfind('\n', start - 1);
    if (start == std::string_view::npos) return text;
  }
  return text.substr(start == 0 ? 0 : start + 1);
}

}  // namespace

std::string Outcome(const v1::Run& run) {
  const bool finished = run.state() == v1::Run::STATE_FINISHED;
  // With no bar to clear, a benchmark has passed nothing.
  if (run.verdict() == v1::VERDICT_PASS && run.spec().has_benchmark() &&
      !run.spec().benchmark().has_fail_below()) {
    return "MEASURED";
  }
  if (run.verdict() == v1::VERDICT_PASS) {
    if (run.spec().has_mutation() && run.spec().mutation().fail_below() == 0) return "MEASURED";
    if (run.spec().has_bisection()) return "FOUND";
    if (run.spec().has_shell()) return "ENDED";
  }
  return absl::AsciiStrToUpper(
      EnumWord(finished ? v1::Verdict_Name(run.verdict()) : v1::Run::State_Name(run.state())));
}

std::string Shards(const v1::Run& run) {
  const v1::Shard& shard = run.spec().verification().shard();
  if (shard.count() > 0) {
    return absl::StrCat("only shard ", shard.index(), " of ", shard.count(),
                        "; `runs merge` gives the whole search's verdict");
  }
  if (!run.has_merged()) return "";
  return absl::StrCat(Grouped(run.merged().completed_size()), " of ", Grouped(run.merged().count()),
                      " completed");
}

std::vector<std::string> Gaps(const v1::Run& run) {
  std::vector<std::string> gaps;
  const v1::Stats& stats = run.stats();
  if (const auto& kinds = run.evidence().step_kinds_not_run(); !kinds.empty()) {
    constexpr int kMostNamed = 25;
    const auto named = kinds.begin() + std::min(kinds.size(), kMostNamed);
    gaps.push_back(absl::StrCat(
        "never ran: ", absl::StrJoin(kinds.begin(), named, ", "),
        named == kinds.end() ? "" : absl::StrCat(" and ", kinds.end() - named, " more")));
  }
  if (stats.scenarios_ended_early() > 0) {
    gaps.push_back(absl::StrCat(Counted(stats.scenarios_ended_early(), "scenario"),
                                " ended early, at a wrong result"));
  }
  if (stats.violations_not_shrunk() > 0) {
    gaps.push_back(absl::StrCat(Counted(stats.violations_not_shrunk(), "violation"),
                                " counted with a like finding, without shrinking"));
  }
  return gaps;
}

std::vector<std::string> Incidents(const v1::Run& run) {
  std::vector<std::string> lines;
  for (const v1::Incident& incident : run.evidence().let_go()) {
    const std::int64_t number = incident.scenario_number();
    lines.push_back(absl::StrCat(number < 0 ? "a probe" : absl::StrCat("scenario ", number), ": ",
                                 incident.description()));
  }
  if (const std::int64_t more = run.stats().incidents() - std::ssize(lines); more > 0) {
    lines.push_back(absl::StrCat("and ", Grouped(more), " more"));
  }
  return lines;
}

std::string Rate(const v1::Finding& finding) {
  if (finding.rate() <= 0) return "";
  const std::string one_in = Grouped(std::llround(std::clamp(1 / finding.rate(), 2.0, 1e9)));
  if (finding.rounds() == 0) return absl::StrCat("about 1 run in ", one_in);
  return absl::StrCat("about 1 round in ", one_in, ", so the repro has up to ",
                      Counted(finding.rounds(), "round"));
}

std::string Standing(const v1::Finding& finding) {
  std::string text = "no baseline to compare with";
  if (!finding.origin_reason().empty()) text = finding.undecided() ? "undecided" : "origin unknown";
  if (finding.origin() == v1::ORIGIN_PATCH) text = "not in the baseline";
  if (finding.origin() == v1::ORIGIN_BASELINE) text = "the baseline has it too";
  if (finding.known()) text += "; known";
  if (finding.note()) text += "; only a note";
  return text;
}

std::string FindingInBrief(const v1::Finding& finding) {
  std::string text = Heading(finding) + Labelled("Summary", finding.summary(), 2);
  if (!finding.origin_reason().empty()) text += Labelled("Origin", finding.origin_reason(), 2);
  if (!finding.known_reason().empty()) text += Labelled("Known", finding.known_reason(), 2);
  return text;
}

std::string FindingInFull(const v1::Finding& finding) {
  std::string text = FindingInBrief(finding);
  const auto add = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) text += Labelled(label, value, 2);
  };
  add("Expected", finding.expected());
  add("Seen", finding.seen());
  add("SQLSTATE", finding.sqlstate());
  add("Needs", absl::StrJoin(finding.features(), ", "));
  // A script's finding comes of no search, and its repro is the script.
  const bool of_script = finding.repro_sql().empty() && finding.isolation_spec().empty() &&
                         finding.pgbench_script().empty();
  if (of_script && finding.attempts() > 0) {
    add("Met",
        absl::StrCat("in ", finding.reproduced(), " of ", Counted(finding.attempts(), "run")));
  }
  if (!of_script && finding.occurrences() > 0) {
    add("Met", absl::StrCat("in ", Counted(finding.occurrences(), "scenario"), ", first after ",
                            TimeSpan(finding.found_after_seconds())));
  }
  if (!of_script && finding.attempts() > 0) {
    add("Repro", absl::StrCat(Counted(finding.repro_statements(), "statement"),
                              finding.minimal() ? "" : ", not fully shrunk", "; reproduced ",
                              finding.reproduced(), " of ", Counted(finding.attempts(), "time")));
  }
  add("Rate", Rate(finding));
  // Scripts are not indented, so that they can be copied: COPY data and \. must start their lines.
  if (!finding.repro_sql().empty()) {
    absl::StrAppend(&text, "\n-- Repro, for psql -X -v ON_ERROR_STOP=1 -f\n",
                    Indented(finding.repro_sql(), 0), "-- End of repro\n");
  }
  if (!finding.isolation_spec().empty()) {
    absl::StrAppend(&text, "\n# Repro, for PostgreSQL's isolationtester\n",
                    Indented(finding.isolation_spec(), 0), "# End of repro\n");
  }
  if (!finding.pgbench_script().empty()) {
    absl::StrAppend(&text, "\n-- Repro, for pgbench\n", Indented(finding.pgbench_script(), 0),
                    "-- End of repro\n");
  }
  if (!finding.backtrace().empty())
    absl::StrAppend(&text, "\n  Backtrace:\n",
                    Indented(absl::StrJoin(finding.backtrace(), "\n"), 4));
  if (!finding.server_log().empty()) {
    absl::StrAppend(&text, "\n  The end of the server's log:\n",
                    Indented(LastLines(finding.server_log()), 4));
  }
  return text;
}

std::string Summary(const v1::Run& run, const SummaryOptions& options) {
  std::vector<std::string> sections = {Servers(run, options.verbose)};
  sections.push_back(BenchmarkText(run.benchmark()));
  sections.push_back(FaultTable(run.fault_report()));
  sections.push_back(DialectTable(run.evidence(), options.verbose));
  int number = 0;
  for (const v1::Finding& finding : run.findings()) {
    const bool in_full = finding.fails_run() || options.verbose;
    sections.push_back(absl::StrCat("Finding ", ++number, ": ",
                                    in_full ? FindingInFull(finding) : FindingInBrief(finding)));
  }
  for (const Listing& listing : PatchListings(run, options.verbose ? 10'000 : 40)) {
    sections.push_back(
        Labelled(listing.title, listing.summary) +
        (listing.code.empty() ? "" : absl::StrCat("\n", listing.caption, ":\n", listing.code)));
  }
  sections.push_back(absl::StrCat(Exercised(run, options.verbose), Skips(run.evidence()),
                                  Gate(run.stats().gate_trace()),
                                  run.has_regress() ? Regress(run.regress()) : "",
                                  Limits(run, options.verbose), Identity(run, options)));
  sections.push_back(VerdictLines(run));
  std::erase(sections, "");
  return absl::StrJoin(sections, "\n");
}

}  // namespace pgresidue::report
