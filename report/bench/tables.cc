#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "report/bench/render.h"

namespace pgresidue::report {
namespace {

using Cell = v1::BenchmarkCell;

struct Column {
  std::string_view heading;
  std::string (*value)(const Cell&);
  bool is_words = false;  // Numbers go to the right.
};

// At least three significant digits, and no exponent.
std::string Figure(double number) {
  return absl::StrFormat("%.*f", (number < 1) + (number < 10) + (number < 100), number);
}

std::string Ratio(double ratio) {
  return ratio < 10 ? absl::StrFormat("%.3f", ratio) : Figure(ratio);
}

std::string Range(const v1::Interval& range) {
  return absl::StrCat(Ratio(range.low()), "-", Ratio(range.high()));
}

std::string Outcome(const Cell& cell) {
  const std::string name = Cell::Outcome_Name(cell.outcome());
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"outcome_", ""}, {"_", " "}});
}

std::string Percentiles(const v1::BenchmarkSample& side) {
  return absl::StrCat(Figure(side.p50_ms()), " / ", Figure(side.p95_ms()), " / ",
                      Figure(side.p99_ms()));
}

constexpr Column kTables = {"tables", [](const Cell& c) { return absl::StrCat(c.tables()); }};
constexpr Column kVariant = {"variant", [](const Cell& c) { return c.variant().name(); }, true};

std::vector<Column> RateColumns() {
  return {
      kTables,
      kVariant,
      {"baseline tps", [](const Cell& c) { return Figure(c.baseline_tps()); }},
      {"target tps", [](const Cell& c) { return Figure(c.target_tps()); }},
      {"ratio", [](const Cell& c) { return Ratio(c.ratio()); }},
      {"95% interval", [](const Cell& c) { return Range(c.ratio_interval()); }},
      {"published",
       [](const Cell& c) { return c.has_published() ? Ratio(c.published().ratio()) : ""; }},
      {"outcome", Outcome, true},
  };
}

std::vector<Column> LimitColumns() {
  return {kTables,
          kVariant,
          {"limit tps", [](const Cell& c) { return Figure(c.limit_tps()); }},
          {"share of the limit", [](const Cell& c) { return Ratio(c.share_of_limit()); }},
          {"95% interval", [](const Cell& c) { return Range(c.share_of_limit_interval()); }}};
}

std::vector<Column> LatencyColumns() {
  return {
      kTables,
      kVariant,
      {"baseline ms, p50/p95/p99", [](const Cell& c) { return Percentiles(c.baseline()); }},
      {"target ms, p50/p95/p99", [](const Cell& c) { return Percentiles(c.target()); }},
      {"of its 1-table rate",
       [](const Cell& c) {
         return c.has_kept() ? absl::StrCat(Ratio(c.kept()), " (", Range(c.kept_interval()), ")")
                             : "";
       }},
  };
}

std::string OneLine(std::string text) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return text;
}

// Leaves out the columns that are empty.
std::string Grid(const std::vector<Column>& columns, const BenchmarkSection& section,
                 bool markdown) {
  // The headings, a rule, and the cells.
  std::vector<std::vector<std::string>> rows(section.cells.size() + 2);
  for (const Column& column : columns) {
    std::vector<std::string> texts = {std::string(column.heading), ""};
    for (const Cell* cell : section.cells) {
      texts.push_back(markdown ? MarkdownText(column.value(*cell)) : OneLine(column.value(*cell)));
    }
    if (std::all_of(texts.begin() + 1, texts.end(), std::mem_fn(&std::string::empty))) continue;
    const int width = std::ranges::max(texts, {}, &std::string::size).size();
    texts[1] = std::string(width - 1, '-') + (markdown && !column.is_words ? ":" : "-");
    for (std::size_t row = 0; row < rows.size(); ++row) {
      rows[row].push_back(absl::StrFormat("%*s", column.is_words ? -width : width, texts[row]));
    }
  }
  std::string grid;
  for (const std::vector<std::string>& row : rows) {
    const std::string line =
        markdown ? "| " + absl::StrJoin(row, " | ") + " |" : absl::StrJoin(row, "  ");
    absl::StrAppend(&grid, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return grid;
}

std::vector<std::string> Spelled(const google::protobuf::RepeatedPtrField<v1::Setting>& settings) {
  std::vector<std::string> spelled;
  for (const v1::Setting& each : settings) spelled.push_back(each.name() + "=" + each.value());
  return spelled;
}

// What a reader needs beside the tables, a sentence each.
std::vector<std::string> Notes(const v1::BenchmarkResult& result) {
  std::vector<std::string> notes(result.conclusions().begin(), result.conclusions().end());
  const v1::BenchmarkMachine& machine = result.machine();
  notes.push_back(absl::StrFormat("Machine: %s, %d CPUs, %s; load average %.1f.", machine.cpu(),
                                  machine.cpus(), machine.kernel(), machine.load_average()));
  notes.push_back(absl::StrFormat("Method: %s, one client%s; rounds: %d of %g s, interleaved.",
                                  machine.pgbench(), machine.pinned() ? " on its server's CPU" : "",
                                  result.rounds(), result.round_seconds()));
  const std::vector<std::string> target = Spelled(result.target_settings());
  const std::vector<std::string> baseline = Spelled(result.baseline_settings());
  const auto add = [&](std::string_view title, std::vector<std::string> settings,
                       const std::vector<std::string>& other, bool shared) {
    std::erase_if(settings, [&](const std::string& setting) {
      return (std::ranges::count(other, setting) != 0) != shared;
    });
    if (!settings.empty()) notes.push_back(absl::StrCat(title, absl::StrJoin(settings, ", "), "."));
  };
  add("Both servers: ", target, baseline, true);
  add("Target alone: ", target, baseline, false);
  add("Baseline alone: ", baseline, target, false);
  if (std::ranges::any_of(result.cells(), &Cell::has_limit_tps))
    notes.emplace_back(
        "The limit is the target's rate for the same transaction on PRESERVE ROWS tables.");
  if (!result.published_source().empty()) {
    notes.push_back("Published ratios: " + result.published_source() + ".");
  }
  return notes;
}

std::string Document(const v1::BenchmarkResult& result, bool markdown) {
  if (result.cells().empty()) return "";
  std::string text;
  for (const BenchmarkSection& section : BenchmarkSections(result)) {
    absl::StrAppend(&text, markdown ? "### " + MarkdownText(section.title) : section.title, "\n\n",
                    Grid(RateColumns(), section, markdown), "\n",
                    Grid(LatencyColumns(), section, markdown), "\n");
    if (section.cells[0]->has_limit_tps())
      absl::StrAppend(&text, Grid(LimitColumns(), section, markdown), "\n");
  }
  for (const std::string& note : Notes(result)) {
    absl::StrAppend(&text, "- ", markdown ? MarkdownText(note) : OneLine(note), "\n");
  }
  return text;
}

// A spreadsheet would take some beginnings for a formula.
std::string CsvText(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

std::vector<std::pair<std::string, std::string>> CsvFields(const Cell& cell) {
  std::vector<std::pair<std::string, std::string>> fields = {
      {"section", CsvText(cell.section())},
      {"workload", CsvText(cell.workload())},
      {"table_kind", CsvText(cell.table_kind())},
      {"indexes", cell.indexes() ? "true" : "false"},
      {"file_system", CsvText(cell.file_system())},
      {"tables", absl::StrCat(cell.tables())},
      {"touched", absl::StrCat(cell.touched())},
      {"variant", CsvText(cell.variant().name())},
      {"outcome", Outcome(cell)}};
  const auto add = [&](const std::string& name, double number, bool present = true) {
    fields.emplace_back(name, present ? absl::StrCat(number) : "");
  };
  add("baseline_tps", cell.baseline_tps());
  add("target_tps", cell.target_tps());
  add("ratio", cell.ratio());
  add("ratio_low", cell.ratio_interval().low());
  add("ratio_high", cell.ratio_interval().high());
  add("published_ratio", cell.published().ratio(), cell.has_published());
  add("kept", cell.kept(), cell.has_kept());
  add("kept_low", cell.kept_interval().low(), cell.has_kept());
  add("kept_high", cell.kept_interval().high(), cell.has_kept());
  for (const std::string side : {"baseline", "target"}) {
    const v1::BenchmarkSample& sample = side == "target" ? cell.target() : cell.baseline();
    add(side + "_p50_ms", sample.p50_ms());
    add(side + "_p95_ms", sample.p95_ms());
    add(side + "_p99_ms", sample.p99_ms());
  }
  add("limit_tps", cell.limit_tps(), cell.has_limit_tps());
  add("share_of_limit", cell.share_of_limit(), cell.has_limit_tps());
  return fields;
}

}  // namespace

std::vector<BenchmarkSection> BenchmarkSections(const v1::BenchmarkResult& result) {
  std::vector<BenchmarkSection> sections;
  for (const Cell& cell : result.cells()) {
    if (sections.empty() || sections.back().cells.back()->section() != cell.section()) {
      const std::string& place = cell.file_system();
      sections.push_back({cell.section() + (place.empty() ? "" : " (" + place + ")")});
    }
    sections.back().cells.push_back(&cell);
  }
  return sections;
}

// An underscore inside a word, as in a setting's name, is no emphasis.
std::string MarkdownText(std::string_view text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool inside_word = i > 0 && i + 1 < text.size() && absl::ascii_isalnum(text[i - 1]) &&
                             absl::ascii_isalnum(text[i + 1]);
    if (absl::StrContains("\\`*[]<>|&~$", text[i]) || (text[i] == '_' && !inside_word))
      escaped += '\\';
    escaped += text[i];
  }
  return OneLine(escaped);
}

std::string BenchmarkText(const v1::BenchmarkResult& result) { return Document(result, false); }

std::string BenchmarkMarkdown(const v1::BenchmarkResult& result) { return Document(result, true); }

std::string BenchmarkForMail(const v1::BenchmarkResult& result) {
  const auto narrow = [](std::vector<Column> columns) {
    std::erase_if(columns, [](const Column& column) {
      return column.heading == "variant" || column.heading == "published";
    });
    return columns;
  };
  std::string text;
  for (const BenchmarkSection& section : BenchmarkSections(result)) {
    std::map<std::string, BenchmarkSection> variants;
    for (const Cell* cell : section.cells) variants[cell->variant().name()].cells.push_back(cell);
    for (const auto& [name, part] : variants) {
      absl::StrAppend(&text, section.title, name.empty() ? "" : ", ", OneLine(name), "\n\n",
                      Grid(narrow(RateColumns()), part, false), "\n");
      if (part.cells[0]->has_limit_tps())
        absl::StrAppend(&text, Grid(narrow(LimitColumns()), part, false), "\n");
    }
  }
  for (const std::string& note : Notes(result)) absl::StrAppend(&text, "- ", OneLine(note), "\n");
  return text;
}

std::string BenchmarkCsv(const v1::BenchmarkResult& result) {
  const auto name = [](std::string* out, const auto& field) { out->append(field.first); };
  const auto value = [](std::string* out, const auto& field) { out->append(field.second); };
  std::string csv = absl::StrJoin(CsvFields(Cell()), ",", name) + "\n";
  for (const Cell& cell : result.cells()) {
    absl::StrAppend(&csv, absl::StrJoin(CsvFields(cell), ",", value), "\n");
  }
  return csv;
}

}  // namespace pgresidue::report
