#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "report/bench/render.h"
#include "report/documents/markup.h"
#include "report/documents/page.h"
#include "report/documents/report.h"
#include "report/documents/wrap.h"

namespace pgresidue::report {
namespace {

class TextPage final : public Page {
 public:
  void Verdict(std::string_view outcome, std::string_view reason) override {
    Block(WrapText(
        Visible(absl::StrCat("pgresidue: ", outcome, reason.empty() ? "" : ": ", reason))));
  }

  void Section(std::string_view title) override {
    Block(absl::StrCat(title, "\n", std::string(title.size(), '-'), "\n"));
  }

  void Finding(std::string_view title, const v1::Finding& /*finding*/) override {
    Block(WrapText(Visible(title), "   "));
  }

  void Facts(const Rows& facts) override {
    std::string lines;
    for (const auto& [label, value] : facts)
      lines += WrapText(Visible(absl::StrCat(label, ": ", value)), "  ");
    Block(lines);
  }

  void Comparison(std::string_view expected, std::string_view seen) override {
    Facts({{"Expected", std::string(expected)}, {"Seen", std::string(seen)}});
  }

  // Code is not indented, so that it can be pasted.
  void Code(std::string_view caption, const char* language, std::string_view code) override {
    const std::string_view kind = language;
    const std::string lines = Visible(code);
    Block(absl::StrCat(caption, ":\n"));
    if (kind == "sql" || kind == "isolation") return Block(WrapSql(lines));
    Block(kind == "sh" ? WrapCommand(lines)
                       : WrapText(absl::StrReplaceAll(lines, {{"\t", "    "}}), "    "));
  }

  void Counts(std::string_view title, const Rows& counts) override {
    Block(absl::StrCat(title, ":\n"));
    Facts(counts);
  }

  void Benchmark(const v1::BenchmarkResult& result) override {
    Block(WrapText(Visible(BenchmarkForMail(result)), "  "));
  }

  const std::string& text() const { return text_; }

 private:
  void Block(std::string_view lines) { absl::StrAppend(&text_, text_.empty() ? "" : "\n", lines); }

  std::string text_;
};

}  // namespace

std::string TextReport(const v1::Run& run, const std::string& rerun) {
  TextPage page;
  DescribeForMail(run, rerun, page);
  return page.text();
}

}  // namespace pgresidue::report
