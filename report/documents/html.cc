#include "report/documents/html.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "report/bench/render.h"
#include "report/documents/markup.h"
#include "report/documents/page.h"
#include "report/documents/report.h"
#include "report/phrases.h"

namespace pgresidue::report {
namespace {

constexpr std::string_view kMeta = R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

constexpr std::string_view kStyle =
    R"(:root { color-scheme: light dark; --shade: #8881; --rule: #8886; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       overflow-wrap: anywhere; }
header { padding: 1rem 1.25rem; border-radius: 6px; color: #fff; background: #8a5a00; }
header.pass { background: #1a6b36; }
header.measured, header.found, header.ended, header.running, header.queued { background: #24507a; }
header.fail { background: #b3261e; }
header h1, header p { margin: 0; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid var(--rule); }
h3 { margin: 1.8rem 0 .5rem; padding-left: .6rem; border-left: 5px solid var(--rule); }
h3.fail { border-color: #d93025; }
dl { display: grid; grid-template-columns: min(12rem, 35%) minmax(0, 1fr); gap: .15rem 1rem; }
dt, figcaption, summary { font-weight: 600; }
dd { margin: 0; white-space: pre-wrap; }
figure { margin: .8rem 0; min-width: 0; }
pre { margin: .2rem 0; padding: .7rem; overflow-x: auto; font-size: 13px; background: var(--shade);
      border: 1px solid var(--rule); border-radius: 4px; }
.comparison { display: grid; grid-template-columns: repeat(auto-fit, minmax(16rem, 1fr)); gap: 0 1rem; }
.comparison pre, pre.sh { white-space: pre-wrap; }
pre.sql, pre.isolation, pre.sh { user-select: all; }
details ul { columns: 15rem; column-gap: 2rem; padding: 0; }
details li { display: flex; justify-content: space-between; border-bottom: 1px solid var(--shade); }
summary { cursor: pointer; }
svg { max-width: 100%; height: auto; }
.chart { overflow-x: auto; }
.chart svg { max-width: none; }
)";

Element CodeFigure(std::string_view caption, const char* language, std::string_view code) {
  // A parser drops a line feed right after <pre>, so the code's own would be lost without this one.
  return Element("figure")
      .Add(Element("figcaption").Text(caption))
      .Add(Element("pre", {{"class", language}}).Text("\n").Text(code));
}

class HtmlPage final : public Page {
 public:
  explicit HtmlPage(bool linked) : linked_(linked) {}

  void Verdict(std::string_view outcome, std::string_view reason) override {
    body_.Add(Element("header", {{"class", absl::AsciiStrToLower(outcome)}})
                  .Add(Element("h1").Text(absl::StrCat("pgresidue: ", outcome)))
                  .Add(Element("p").Text(reason)));
  }

  void Section(std::string_view title) override { body_.Add(Element("h2").Text(title)); }

  void Finding(std::string_view title, const v1::Finding& finding) override {
    Element heading("h3", {{"class", finding.fails_run() ? "fail" : "accepted"}});
    body_.Add(linked_ ? heading.Add(
                            Element("a", {{"href", "/findings/" + UrlPart(finding.fingerprint())}})
                                .Text(title))
                      : heading.Text(title));
  }

  void Facts(const Rows& facts) override {
    Element list("dl");
    for (const auto& [label, value] : facts) {
      list.Add(Element("dt").Text(label)).Add(Element("dd").Text(value));
    }
    body_.Add(list);
  }

  void Comparison(std::string_view expected, std::string_view seen) override {
    body_.Add(Element("div", {{"class", "comparison"}})
                  .Add(CodeFigure("Expected", "text", expected))
                  .Add(CodeFigure("Seen", "text", seen)));
  }

  void Difference(const v1::Difference& difference) override {
    Code("The statement", "text", difference.sql());
    body_.Add(
        Element("div", {{"class", "comparison"}})
            .Add(CodeFigure("On " + difference.reference(), "text",
                            absl::StrJoin(difference.expected(), "\n")))
            .Add(CodeFigure("On the target", "text", absl::StrJoin(difference.seen(), "\n"))));
  }

  void Code(std::string_view caption, const char* language, std::string_view code) override {
    body_.Add(CodeFigure(caption, language, code));
  }

  void Counts(std::string_view title, const Rows& counts) override {
    Element list("ul");
    for (const auto& [name, count] : counts) {
      list.Add(Element("li").Add(Element("span").Text(name)).Text(count));
    }
    body_.Add(Element("details").Add(Element("summary").Text(title)).Add(list));
  }

  void Benchmark(const v1::BenchmarkResult& result) override {
    body_.Add(Element("div", {{"class", "chart"}}).AddTrusted(Visible(BenchmarkChart(result))));
    Code("The figures", "text", BenchmarkText(result));
  }

  const Element& body() const { return body_; }

 private:
  const bool linked_;
  Element body_{"main"};
};

}  // namespace

std::string_view ReportStyle() { return kStyle; }

Element RunElement(const v1::Run& run, const std::string& rerun, bool linked) {
  HtmlPage page(linked);
  Describe(run, rerun, Detail::kFull, page);
  return page.body();
}

Element FindingElement(const v1::Finding& finding) {
  HtmlPage page(/*linked=*/false);
  DescribeFinding(finding, "", /*in_full=*/true, page);
  return page.body();
}

std::string HtmlReport(const v1::Run& run, const std::string& rerun) {
  Element head("head");
  head.AddTrusted(kMeta).Add(Element("title").Text("pgresidue: " + Outcome(run)));
  head.Add(Element("style").AddTrusted(kStyle));
  return "<!DOCTYPE html>\n" +
         Element("html", {{"lang", "en"}})
             .Add(head)
             .Add(Element("body").Add(RunElement(run, rerun, /*linked=*/false)))
             .ToString();
}

}  // namespace pgresidue::report
