#include "verifier/corpus/corpus.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace pgresidue {
namespace {

// The regression suite's tests share the tables of this one.
constexpr std::string_view kSharedSetUp = "test_setup.sql";
constexpr size_t kMostEarlierStatements = 40;

int Occurrences(std::string_view text, std::string_view words) {
  int count = 0;
  for (size_t at = 0; (at = text.find(words, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

// Of a Part.source.
int LineIn(std::string_view source) {
  int line = 0;
  return absl::SimpleAtoi(source.substr(source.rfind(':') + 1), &line) ? line : 0;
}

}  // namespace

const std::vector<CorpusStatement>& Corpus::File::Statements() const {
  if (statements) return *statements;
  statements.emplace();
  for (const ScriptItem& item : SplitScript(text)) {
    ++items;
    if (auto statement = ReadStatement(item, name, /*keeps_unsteady=*/kind == "user-sql"))
      statements->push_back(*std::move(statement));
  }
  return *statements;
}

void Corpus::Add(std::string_view kind, std::string name, std::string text, std::vector<int> lines,
                 bool favoured) {
  // Those with many tables come up more often, and most of all those about our subject.
  const std::string lower = absl::AsciiStrToLower(text);
  const int tables = Occurrences(lower, "create table") + Occurrences(lower, "create temp") +
                     20 * Occurrences(lower, "on commit");
  if (tables == 0 && kind == "source-tests") return;
  constexpr int kFavour = 8;
  const int weight =
      1 + static_cast<int>(std::pow(lines.empty() ? tables : std::ssize(lines), 0.8));
  files_.push_back({std::string(kind), std::move(name), std::move(text),
                    weight * (favoured ? kFavour : 1), std::move(lines)});
}

int Corpus::CountFiles(std::string_view kind) const {
  return static_cast<int>(std::ranges::count(files_, kind, &File::kind));
}

std::pair<int, int> Corpus::CountStatements(std::string_view kind) const {
  std::pair<int, int> counts;
  for (const File& file : files_) {
    if (file.kind != kind) continue;
    counts.first += static_cast<int>(file.Statements().size());
    counts.second += file.items;
  }
  return counts;
}

std::vector<const CorpusStatement*> Corpus::Excerpt(std::string_view kind, int length,
                                                    const Draw& draw, std::string_view near) const {
  std::vector<const File*> lots;
  for (const File& file : files_)
    lots.insert(lots.end(), file.kind == kind ? file.weight : 0, &file);
  const auto is_named = [&](const File* each) { return near.starts_with(each->name + ":"); };
  if (std::ranges::any_of(lots, is_named)) std::erase_if(lots, std::not_fn(is_named));
  const File& file = *lots[draw(static_cast<int>(lots.size()))];

  // A user's files run in their order, so each may build on those before it.
  std::vector<const CorpusStatement*> all;
  for (const File& other : files_) {
    const bool is_set_up = kind == "user-sql" ? other.kind == kind && &other < &file
                                              : other.name == kSharedSetUp && &other != &file;
    if (!is_set_up) continue;
    for (const CorpusStatement& statement : other.Statements()) all.push_back(&statement);
  }
  std::vector<int> starts = {static_cast<int>(all.size())};
  for (const CorpusStatement& statement : file.Statements()) {
    const bool is_far = std::ssize(all) - starts.back() >= length / 2;
    if (statement.table || is_far) starts.push_back(static_cast<int>(all.size()));
    all.push_back(&statement);
  }
  int line = file.lines.empty() ? 0 : file.lines[draw(static_cast<int>(file.lines.size()))];
  if (is_named(&file)) line = LineIn(near);
  if (line > 0 && !file.Statements().empty()) {
    const auto later = std::ranges::count_if(file.Statements(), [&](const CorpusStatement& each) {
      return LineIn(each.part.source()) > line;
    });
    const int at = std::max(starts[0], static_cast<int>(std::ssize(all) - later - 1));
    std::erase_if(starts, [&](int start) { return start > at || start + length <= at; });
    starts.push_back(
        std::max(static_cast<int>(all.size() - file.Statements().size()), at - length / 4));
  }
  const int start = starts[draw(static_cast<int>(starts.size()))];
  std::vector excerpt(all.begin() + start,
                      all.begin() + std::min<ptrdiff_t>(start + length, std::ssize(all)));

  std::set<std::string> named;
  std::set<std::string> created;
  for (const CorpusStatement* statement : excerpt) {
    named.insert(statement->names.begin(), statement->names.end());
    if (statement->table) created.insert(statement->subject);
  }
  std::vector<const CorpusStatement*> earlier;
  for (int at = start - 1; at >= 0; --at) {
    const CorpusStatement& statement = *all[at];
    if (!named.contains(statement.subject) || created.contains(statement.subject)) continue;
    if (earlier.size() >= kMostEarlierStatements && !statement.table) continue;
    earlier.push_back(&statement);
    named.insert(statement.names.begin(), statement.names.end());
    if (statement.table) created.insert(statement.subject);
  }
  excerpt.insert(excerpt.begin(), earlier.rbegin(), earlier.rend());
  return excerpt;
}

}  // namespace pgresidue
