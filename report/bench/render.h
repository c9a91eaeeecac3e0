#pragma once

// A benchmark's result for people and programs. These are pure, and take a result with any number
// of cells. Names and settings stay text in each format.

#include <string>
#include <string_view>
#include <vector>

#include "pgresidue/v1/bench.pb.h"

namespace pgresidue::report {

// Aligned tables, with the conclusions and the conditions. Empty if there is no cell.
std::string BenchmarkText(const v1::BenchmarkResult& result);

// The same in Markdown, aligned so that it also reads well as plain text.
std::string BenchmarkMarkdown(const v1::BenchmarkResult& result);

// The same with only the main figures, in a table for each variant, to fit 72 columns.
std::string BenchmarkForMail(const v1::BenchmarkResult& result);

// Any text, escaped to stand within a line of Markdown.
std::string MarkdownText(std::string_view text);

// A header, and a row for each cell.
std::string BenchmarkCsv(const v1::BenchmarkResult& result);

// An <svg> element with a log-log panel of rates against tables for each section. It has no ids,
// style sheets or scripts, so it can be a file or a part of an HTML page.
std::string BenchmarkChart(const v1::BenchmarkResult& result);

// Adjacent cells with the same section.
struct BenchmarkSection {
  std::string title;  // With the file system.
  std::vector<const v1::BenchmarkCell*> cells;
};
std::vector<BenchmarkSection> BenchmarkSections(const v1::BenchmarkResult& result);

}  // namespace pgresidue::report
