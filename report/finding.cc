#include "report/finding.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "report/format.h"

namespace pgresidue::report {
namespace {

constexpr std::size_t kLogLines = 40;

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

std::string Rate(const v1::Finding& finding) {
  if (finding.rate() <= 0) return "";
  const std::string one_in = Grouped(std::llround(std::clamp(1 / finding.rate(), 2.0, 1e9)));
  if (finding.rounds() == 0) return absl::StrCat("about 1 run in ", one_in);
  return absl::StrCat("about 1 round in ", one_in, ", so the repro has up to ",
                      Counted(finding.rounds(), "round"));
}

std::string SideBySide(const v1::Difference& difference) {
  std::vector<std::vector<std::string>> rows = {
      {"", "On " + difference.reference(), "On the target"}};
  for (int i = 0; i < std::max(difference.expected_size(), difference.seen_size()); ++i) {
    const std::string expected = i < difference.expected_size() ? difference.expected(i) : "";
    const std::string seen = i < difference.seen_size() ? difference.seen(i) : "";
    rows.push_back({expected == seen ? "" : "!", expected, seen});
  }
  return Table(rows);
}

std::string OtherForm(const v1::Finding& form) {
  return absl::StrCat(
      form.features().empty() ? "plain statements" : absl::StrJoin(form.features(), ", "), ": ",
      form.seen().empty() ? form.summary() : form.seen());
}

std::string Standing(const v1::Finding& finding) {
  std::string text = "no baseline to compare with";
  if (!finding.origin_reason().empty())
    text = finding.undecided() ? "undecided" : "could not be compared with the baseline";
  if (finding.origin() == v1::ORIGIN_PATCH) text = "not in the baseline";
  if (finding.origin() == v1::ORIGIN_BASELINE) text = "the baseline has it too";
  if (finding.known()) text += finding.intended() > 0 ? "; intended" : "; known";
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
  // A script's finding comes of no search.
  const bool of_script =
      finding.has_workload() || (finding.repro_sql().empty() && finding.isolation_spec().empty() &&
                                 finding.pgbench_script().empty());
  if (of_script && finding.attempts() > 0) {
    add("Met",
        absl::StrCat("in ", finding.reproduced(), " of ", Counted(finding.attempts(), "run")));
  }
  if (!of_script && finding.occurrences() > 0) {
    add("Met", absl::StrCat("in ", Counted(finding.occurrences(), "scenario"), ", first after ",
                            TimeSpan(finding.found_after_seconds())));
  }
  if (!of_script && finding.attempts() > 0) {
    add("Repro",
        absl::StrCat(Counted(finding.repro_statements(), "statement"),
                     finding.minimal() ? "" : ", not fully shrunk", "; reproduced ",
                     finding.reproduced(), " of ", Counted(finding.attempts(), "time"),
                     finding.repro_passes_on_baseline() ? ", and passes on the baseline" : ""));
  }
  add("Rate", Rate(finding));
  for (const v1::Finding& form : finding.other_forms()) add("Also with", OtherForm(form));
  if (finding.has_difference())
    absl::StrAppend(&text, "\n", Indented(finding.difference().sql(), 2), "\n",
                    Indented(SideBySide(finding.difference()), 2));
  // Scripts are not indented, so that they can be copied: COPY data and \. must start their lines.
  if (!finding.repro_sql().empty()) {
    absl::StrAppend(&text, "\n-- Repro, for psql -X -v ON_ERROR_STOP=1 -f\n",
                    Indented(finding.repro_sql(), 0), "-- End of repro\n");
  }
  if (!finding.isolation_spec().empty()) {
    absl::StrAppend(&text, "\n# Repro, for PostgreSQL's isolationtester CONNINFO <FILE\n",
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

}  // namespace pgresidue::report
