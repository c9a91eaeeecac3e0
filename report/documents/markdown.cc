#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "report/bench/render.h"
#include "report/documents/markup.h"
#include "report/documents/page.h"
#include "report/documents/report.h"

namespace pgresidue::report {
namespace {

// Text never starts a line outside a fence, so it cannot open a list, a quote or a heading.
class MarkdownPage final : public Page {
 public:
  void Verdict(std::string_view outcome, std::string_view reason) override {
    Block("# pgresidue: ", outcome, "\n");
    if (!reason.empty()) Block("**Why:** ", Inline(reason), "\n");
  }

  void Section(std::string_view title) override { Block("## ", Inline(title), "\n"); }

  void Finding(std::string_view title, const v1::Finding& /*finding*/) override {
    Block("### ", Inline(title), "\n");
  }

  void Facts(const Rows& facts) override {
    Block();
    for (const auto& [label, value] : facts) {
      absl::StrAppend(&text_, "- ", Inline(label), ": ", Inline(value), "\n");
    }
  }

  void Comparison(std::string_view expected, std::string_view seen) override {
    Code("Expected", "text", expected);
    Code("Seen", "text", seen);
  }

  void Code(std::string_view caption, const char* language, std::string_view code) override {
    const std::string lines = Visible(code);
    std::size_t longest = 2;
    std::size_t ticks = 0;
    for (const char c : lines) {
      ticks = c == '`' ? ticks + 1 : 0;
      longest = std::max(longest, ticks);
    }
    const std::string fence(longest + 1, '`');
    Block(Inline(caption), ":\n");
    Block(fence, language, "\n", lines, lines.ends_with('\n') ? "" : "\n", fence, "\n");
  }

  void Counts(std::string_view title, const Rows& counts) override {
    Block(Inline(title), ":\n");
    Facts(counts);
  }

  void Benchmark(const v1::BenchmarkResult& result) override {
    Block(Visible(BenchmarkMarkdown(result)));
  }

  const std::string& text() const { return text_; }

 private:
  static std::string Inline(std::string_view text) {
    return MarkdownText(Visible(absl::StripAsciiWhitespace(text)));
  }

  template <typename... Parts>
  void Block(const Parts&... parts) {
    absl::StrAppend(&text_, text_.empty() ? "" : "\n", parts...);
  }

  std::string text_;
};

}  // namespace

std::string MarkdownReport(const v1::Run& run, const std::string& rerun) {
  MarkdownPage page;
  Describe(run, rerun, Detail::kBrief, page);
  return page.text();
}

}  // namespace pgresidue::report
