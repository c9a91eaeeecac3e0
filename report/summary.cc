#include "report/summary.h"

#include <algorithm>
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
#include "report/finding.h"
#include "report/format.h"
#include "report/kinds.h"
#include "report/patch.h"
#include "report/phrases.h"

namespace pgresidue::report {
namespace {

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
  if (verbose && !server.source().empty() && !absl::StrContains(title, server.source())) {
    add("from ", server.source());
  }
  if (!server.commit().empty() &&
      (verbose || !absl::StrContains(title, server.commit().substr(0, 10)))) {
    add("commit ", server.commit(),
        server.uncommitted_changes() ? " with uncommitted changes" : "");
  }
  if (verbose && !server.source_sha256().empty()) add("source sha256 ", server.source_sha256());
  for (const v1::AppliedPatch& patch : server.patches()) {
    add("patch ", patch.name(), verbose ? " (sha256 " + patch.sha256() + ")" : "");
  }
  for (const v1::PassedOver& left : server.passed_over())
    add("not applied: ", left.name(), " (", left.reason(), ")");
  if (verbose && !server.extensions().empty())
    add("with ", absl::StrJoin(server.extensions(), ", "));
  if (verbose && !server.install().empty() && server.install() != server.source()) {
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
  return TraitsOf(run.spec()).uses_baseline ? text + Labelled("Baseline", "none") : text;
}

std::string Skips(const v1::Evidence& evidence, bool verbose) {
  if (evidence.skips_method().empty()) return "";
  std::string answer = "it is not known whether commits skip unused tables";
  if (evidence.skips() == v1::Evidence::SKIPS_SEEN)
    answer = "commits skip tables that they did not use";
  if (evidence.skips() == v1::Evidence::SKIPS_NOT_SEEN)
    answer = "commits truncate every table, used or not, as stock PostgreSQL does";
  return Labelled("Skipping", verbose
                                  ? absl::StrCat(answer, " (", Clause(evidence.skips_method()), ")")
                                  : answer);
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
      "Tested",
      absl::StrCat(Counted(stats.scenarios(), "scenario"), ", ",
                   Counted(stats.commits_checked(), "commit"), " checked",
                   stats.search_seconds() > 0 ? ", in " + TimeSpan(stats.search_seconds()) : ""));
  const auto add = [&](const auto&... parts) { text += Labelled("", absl::StrCat(parts...)); };
  if (verbose && stats.steps() > 0) {
    add(Counted(stats.steps(), "step"), " of ", Counted(stats.steps_by_kind_size(), "kind"),
        "; up to ", Counted(stats.most_tables_listed(), "table"), " listed and ",
        Grouped(stats.most_tables_touched()), " touched in a commit");
  }
  auto emptied = stats.deletions_observed();
  for (const auto& [kind, count] : stats.deletions_observed()) {
    if (count == 0 && std::ranges::count(run.evidence().table_kinds(), kind) == 0)
      emptied.erase(kind);
  }
  if (!emptied.empty()) add("tables seen to be emptied by a commit: ", Counts(emptied));
  if (const std::string compared = Compared(stats); !compared.empty()) add(compared);
  if (const std::string steered = Steered(run); !steered.empty()) add(steered);
  if (const auto& names = run.evidence().own_settings_varied(); !names.empty())
    add("the target's own settings were varied: ", absl::StrJoin(names, ", "));
  if (!run.evidence().corpus().empty())
    add("scenarios were also cut from ", run.evidence().corpus());
  if (const std::string disturbed = Disturbed(stats, verbose); !disturbed.empty()) add(disturbed);
  for (const std::string& gap : Gaps(run, verbose)) add(gap);
  if (!run.evidence().global_tables().empty()) {
    add("global tables: ", run.evidence().global_tables(),
        stats.global_commits_checked() == 0
            ? ""
            : ", in " + Counted(stats.global_commits_checked(), "checked commit"));
  }
  if (verbose && stats.waits() + stats.deadlocks() > 0) {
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
    if (verbose)
      text += Labelled(text.empty() ? "Ruled out" : "",
                       absl::StrCat(absl::StrJoin(what, ", "), ": ", Clause(why)));
  }
  if (!verbose && !by_reason.empty()) {
    text +=
        Labelled("Ruled out", absl::StrCat("what this server or role cannot do: ",
                                           absl::StrJoin(Sorted(evidence.ruled_out()), ", ",
                                                         [](std::string* out, const auto& each) {
                                                           out->append(each.first);
                                                         })));
  }
  for (const auto& [kind, why] : Sorted(evidence.lost())) {
    text +=
        Labelled("Broken",
                 absl::StrCat(kind, " works on the baseline and not on the target: ", Clause(why)));
  }
  for (const std::string& statement : evidence.intended_changes_not_seen())
    text += Labelled("Not seen", "the intended change to " + statement);
  for (const std::string& incident : Incidents(run)) text += Labelled("Let go", incident);
  for (const auto& [kind, why] : Sorted(evidence.untested_table_kinds())) {
    text += Labelled("Untested", absl::StrCat(kind, " tables: ", Clause(why)));
  }
  if (!evidence.shortfall().empty() && !absl::StrContains(run.reason(), evidence.shortfall())) {
    text += Labelled("Cut short", evidence.shortfall());
  }
  if (!evidence.minimum().empty() && (verbose || run.verdict() == v1::VERDICT_INCONCLUSIVE)) {
    text += Labelled("To pass", "a run needs " + evidence.minimum());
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
  if (options.verbose && !run.artifacts().empty()) {
    text +=
        Labelled("Artifacts", absl::StrJoin(run.artifacts(), ", ", [](auto* out, auto& artifact) {
                                out->append(artifact.name());
                              }) + " (see `runs show --artifact`)");
  }
  if (TraitsOf(run.spec()).has_seed && (options.verbose || options.rerun.empty()))
    text += Labelled("Seed", absl::StrCat(run.seed()));
  if (const std::string shards = Shards(run); !shards.empty()) text += Labelled("Shards", shards);
  if (!options.rerun.empty()) absl::StrAppend(&text, "Rerun      ", options.rerun, "\n");
  return text;
}

// Those that cannot fail the run take one line together.
bool IsAccepted(const v1::Finding& finding) { return !finding.fails_run() && !finding.undecided(); }

std::string AcceptedFindings(const v1::Run& run) {
  std::map<std::string, int> counts;
  for (const v1::Finding& finding : run.findings()) {
    if (!IsAccepted(finding)) continue;
    ++counts[finding.intended() > 0 ? "intended"
             : finding.known()      ? "known"
             : finding.note()       ? "only a note"
                                    : "also in the baseline"];
  }
  if (counts.empty()) return "";
  return Labelled(
      "Also seen",
      absl::StrCat(Counted(std::ranges::count_if(run.findings(), IsAccepted), "finding"),
                   " that cannot fail the run (",
                   absl::StrJoin(counts, ", ",
                                 [](std::string* out, const auto& each) {
                                   absl::StrAppend(out, each.second, " ", each.first);
                                 }),
                   ")"));
}

// Commands, so they are not wrapped.
std::string NextSteps(const v1::Run& run, bool verbose) {
  const std::string number(absl::StripPrefix(run.name(), "runs/"));
  if (number.empty()) return "";
  std::vector<std::vector<std::string>> rows;
  const auto add = [&](const std::string& command, const char* purpose) {
    rows.push_back({rows.empty() ? "Next     " : "", "pgresidue " + command, purpose});
  };
  const auto failing = std::ranges::find_if(run.findings(), &v1::Finding::fails_run);
  if (run.state() == v1::Run::STATE_QUEUED || run.state() == v1::Run::STATE_RUNNING)
    add("runs watch " + number, "# follow it");
  if (failing != run.findings().end()) {
    add("replay " + number, "# after a fix; add --patch if the file is new");
    if (!run.target().install().empty()) add("shell " + number, "# open psql on this build");
    add("runs show " + number + " --text -", "# a report to mail");
  }
  if (run.verdict() == v1::VERDICT_INCONCLUSIVE || run.state() == v1::Run::STATE_REFUSED) {
    for (const v1::Artifact& artifact : run.artifacts()) {
      if (artifact.name().ends_with(".log"))
        add("runs show " + number + " --artifact " + ShellWord(artifact.name()), "");
    }
  }
  if (!verbose && run.stats().scenarios() > 0)
    add("runs show " + number + " --verbose", "# every count and finding");
  return Table(rows);
}

std::string VerdictLine(const v1::Run& run) {
  if (run.state() == v1::Run::STATE_QUEUED) return "QUEUED\n";
  std::string_view reason = Clause(run.has_progress() ? run.progress().phase() : run.reason());
  if (const std::size_t end = reason.find('\n'); end != std::string_view::npos) {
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
  return line + "\n";
}

}  // namespace

std::string Summary(const v1::Run& run, const SummaryOptions& options) {
  const bool verbose = options.verbose;
  std::vector<std::string> sections = {VerdictLine(run)};
  const std::string_view reason = absl::StripTrailingAsciiWhitespace(run.reason());
  if (const std::size_t end = reason.find('\n'); end != std::string_view::npos)
    sections.push_back(Indented(reason.substr(end + 1), 0));
  sections.push_back(absl::StrCat(Servers(run, verbose), Exercised(run, verbose),
                                  Skips(run.evidence(), verbose),
                                  verbose ? Gate(run.stats().gate_trace()) : "",
                                  run.has_regress() ? Regress(run.regress()) : "",
                                  Limits(run, verbose), verbose ? "" : AcceptedFindings(run)));
  sections.push_back(BenchmarkText(run.benchmark()));
  sections.push_back(FaultTable(run.fault_report()));
  sections.push_back(DialectTable(run.evidence(), verbose));
  int number = 0;
  for (const v1::Finding& finding : run.findings()) {
    if (IsAccepted(finding) && !verbose) continue;
    const bool in_full = finding.fails_run() || verbose;
    sections.push_back(absl::StrCat("Finding ", ++number, ": ",
                                    in_full ? FindingInFull(finding) : FindingInBrief(finding)));
  }
  for (const Listing& listing : PatchListings(run, verbose ? 10'000 : 20)) {
    std::vector<std::vector<std::string>> rows;
    rows.reserve(listing.rows.size());
    for (const auto& [name, count] : listing.rows) rows.push_back({name, count});
    sections.push_back(
        Labelled(listing.title, listing.summary) + (rows.empty() ? "" : Indented(Table(rows), 11)) +
        (listing.code.empty() ? "" : absl::StrCat("\n", listing.caption, ":\n", listing.code)));
  }
  if (verbose && run.has_coverage()) sections.push_back(Diffstat(run.target()));
  sections.push_back(Identity(run, options) + NextSteps(run, verbose));
  std::erase(sections, "");
  // The end is what a terminal still shows, and what a CI log's tail has.
  if (sections.size() > 1) sections.push_back(VerdictLine(run));
  return absl::StrJoin(sections, "\n");
}

}  // namespace pgresidue::report
