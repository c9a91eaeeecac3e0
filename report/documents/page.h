#pragma once

// What the Markdown, text and HTML reports say, apart from how they spell it.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

// Receives a report's parts in order. Every string is plain text, which the page must escape.
class Page {
 public:
  using Rows = std::vector<std::pair<std::string, std::string>>;

  virtual ~Page() = default;

  // `outcome` is a word such as "PASS", and `reason` is one line.
  virtual void Verdict(std::string_view outcome, std::string_view reason) = 0;
  virtual void Section(std::string_view title) = 0;
  virtual void Finding(std::string_view title, const v1::Finding& finding) = 0;
  // Labels and values; never empty.
  virtual void Facts(const Rows& facts) = 0;
  virtual void Comparison(std::string_view expected, std::string_view seen) = 0;
  // As a table in a block of code, unless the format has a better way.
  virtual void Difference(const v1::Difference& difference);
  virtual void Code(std::string_view caption, const char* language, std::string_view code) = 0;
  // Names and numbers that few readers need.
  virtual void Counts(std::string_view title, const Rows& counts) = 0;
  virtual void Benchmark(const v1::BenchmarkResult& result) = 0;
};

enum class Detail {
  kBrief,  // No counts by kind, and repros only of the first 20 findings that fail the run.
  kFull,
};

void Describe(const v1::Run& run, const std::string& rerun, Detail detail, Page& page);

// For someone who maintains the code under test and has never heard of us: what is wrong and how to
// see it, in words, and what was not tested.
void DescribeForMail(const v1::Run& run, const std::string& rerun, Page& page);

// `number` starts its heading.
void DescribeFinding(const v1::Finding& finding, std::string_view number, bool in_full, Page& page);

// The first line of why the run ended as it did, or of what it is doing.
std::string BriefReason(const v1::Run& run);

}  // namespace pgresidue::report
