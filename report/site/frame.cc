#include "report/site/frame.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "report/documents/html.h"
#include "report/format.h"
#include "report/kinds.h"
#include "report/phrases.h"

namespace pgresidue::report {
namespace {

constexpr std::string_view kSiteStyle = R"(body { margin-top: 0; max-width: 72rem; }
nav { display: flex; flex-wrap: wrap; gap: .3rem 1.25rem; padding: .9rem 0; margin-bottom: 1.2rem; border-bottom: 1px solid var(--rule); }
nav a { text-decoration: none; }
nav a:first-child { font-weight: 700; color: inherit; }
a { color: light-dark(#0b57a4, #8ab8f5); }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; }
th, td { padding: .35rem .9rem .35rem 0; text-align: left; vertical-align: top; overflow-wrap: normal;
         border-bottom: 1px solid var(--rule); white-space: nowrap; }
td span { display: inline-block; width: max-content; max-width: min(24rem, 55vw); white-space: normal; overflow-wrap: anywhere; }
td img { display: block; margin-top: .2rem; }
.mark { padding: .1rem .5rem; border-radius: 4px; color: #fff; background: #8a5a00; text-decoration: none;
        font-size: 13px; font-weight: 600; white-space: nowrap; }
.mark.pass, .mark.fixed { background: #1a6b36; }
.mark.fail, .mark.open { background: #b3261e; }
.mark.measured, .mark.found, .mark.ended, .mark.running, .mark.queued, .mark.known { background: #24507a; }
form { display: flex; flex-wrap: wrap; gap: .5rem 1rem; align-items: end; margin: 1rem 0; }
label { display: grid; font-size: 13px; }
input, select, button { font: inherit; font-size: 15px; max-width: 10rem; }
dd.inline { white-space: normal; }
progress { margin-right: .6rem; }
svg.history { width: 34rem; }
pre mark { color: inherit; background: #d9302544; }
pre ins { text-decoration: none; background: #1a6b3622; }
)";

}  // namespace

std::string SiteStyle() { return absl::StrCat(ReportStyle(), kSiteStyle); }

std::string ParameterOf(const Query& query, const std::string& name) {
  const auto found = query.find(name);
  return found == query.end() ? "" : found->second;
}

std::string Frame(std::string_view title, const std::vector<Element>& parts, bool live) {
  Element head("head");
  head.AddTrusted(R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="/style.css">
)");
  if (live) head.AddTrusted("<meta http-equiv=\"refresh\" content=\"3\">\n");
  head.Add(Element("title").Text(absl::StrCat(title, " - pgresidue")));
  Element body("body");
  body.Add(Element("nav")
               .Add(Link("/", "pgresidue"))
               .Add(Link("/runs", "Runs"))
               .Add(Link("/findings", "Findings"))
               .Add(Link("/benchmarks", "Benchmarks")));
  for (const Element& part : parts) body.Add(part);
  return "<!DOCTYPE html>\n" + Element("html", {{"lang", "en"}}).Add(head).Add(body).ToString();
}

std::string ErrorPage(std::string_view title, std::string_view message) {
  return Frame(title, {Element("h1").Text(title), Element("p").Text(message)});
}

std::string Address(std::string_view path, const Query& query) {
  std::string address(path);
  for (const auto& [name, value] : query) {
    if (!value.empty())
      absl::StrAppend(&address, address.size() == path.size() ? "?" : "&", UrlPart(name), "=",
                      UrlPart(value));
  }
  return address;
}

Element Link(const std::string& address, std::string_view text) {
  return Element("a", {{"href", address}}).Text(text);
}

Element OutcomeLink(const v1::Run& run, std::string_view text) {
  const std::string outcome = Outcome(run);
  return Element("a", {{"href", "/" + run.name()},
                       {"class", "mark " + absl::AsciiStrToLower(outcome)},
                       {"title", absl::StrCat(run.name(), ": ", run.reason().substr(0, 300))}})
      .Text(absl::StrCat(outcome, text));
}

Element ProgressBar(const v1::Progress& progress) {
  Element::Attributes attributes;
  if (progress.has_fraction()) attributes.emplace_back("value", absl::StrCat(progress.fraction()));
  return Element("span")
      .Add(Element("progress", attributes))
      .Text(absl::StrCat(progress.phase(),
                         progress.scenarios() == 0
                             ? ""
                             : absl::StrCat(": ", Counted(progress.scenarios(), "scenario"), ", ",
                                            Counted(progress.commits_checked(), "commit"))));
}

Element TableOf(const std::vector<std::string>& headings,
                const std::vector<std::vector<Element>>& rows) {
  if (rows.empty()) return Element("p").Text("There is none.");
  Element first("tr");
  for (const std::string& heading : headings) first.Add(Element("th").Text(heading));
  Element table("table");
  table.Add(first);
  for (const std::vector<Element>& cells : rows) {
    Element row("tr");
    for (const Element& cell : cells) row.Add(Element("td").Add(cell));
    table.Add(row);
  }
  return Element("div", {{"class", "scroll"}}).Add(table);
}

Element Words(std::string_view text) { return Element("span").Text(text); }

Element Pager(std::string_view path, Query query, const std::string& next) {
  query.erase("page");
  query.emplace("page", next);
  return next.empty()
             ? Element("p")
             : Element("p").Add(
                   Element("a", {{"href", Address(path, query)}, {"rel", "next"}}).Text("Older"));
}

std::string UtcTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d %H:%M", absl::FromUnixSeconds(time.seconds()),
                          absl::UTCTimeZone());
}

bool SpeaksForItsTarget(const v1::Run& run) {
  const v1::RunSpec& spec = run.spec();
  // A trial of a seeded fault is meant to fail.
  const bool is_trial = spec.subject().seeded_faults() && run.labels().contains("fault");
  const bool is_part = spec.verification().has_shard() || run.labels().contains("campaign-part");
  return run.has_end_time() && !is_trial && !is_part && TraitsOf(spec).judges_target;
}

}  // namespace pgresidue::report
