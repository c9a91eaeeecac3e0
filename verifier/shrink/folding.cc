#include "verifier/shrink/folding.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "verifier/generate/families.h"
#include "verifier/model/loops.h"
#include "verifier/scenario/parts.h"
#include "verifier/shrink/edits.h"

namespace pgresidue {
namespace {

// Two like tables read more easily as two statements.
constexpr int kFewestToFold = 3;

std::string TextOf(const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::TextFormat::PrintToString(message, &text);
  return text;
}

// Finds a name that is not the start of a longer number.
size_t FindName(std::string_view text, std::string_view name, size_t from = 0) {
  size_t at = text.find(name, from);
  while (at != std::string_view::npos && name.back() != '_' && at + name.size() < text.size() &&
         absl::ascii_isdigit(text[at + name.size()])) {
    at = text.find(name, at + 1);
  }
  return at;
}

v1::Scenario Renamed(const v1::Scenario& scenario,
                     const std::map<std::string, std::string>& names) {
  std::string text = TextOf(scenario);
  for (const auto& [from, to] : names) {
    for (size_t at = 0; (at = FindName(text, from, at)) != std::string::npos; at += to.size()) {
      text.replace(at, from.size(), to);
    }
  }
  v1::Scenario renamed;
  return google::protobuf::TextFormat::ParseFromString(text, &renamed) ? renamed : scenario;
}

std::string NewPattern(const v1::Scenario& scenario) {
  const std::string text = TextOf(scenario);
  for (int number = 1;; ++number) {
    const std::string stem = absl::StrCat(kNamePrefix, "m", number, "_");
    if (!absl::StrContains(text, stem)) return absl::StrCat(stem, kLoopVariable);
  }
}

v1::Step Loop(v1::Part part, const v1::Range& numbers) {
  *part.mutable_loop() = numbers;
  return MakeStep({part}, v1::Step::FORM_BLOCK);
}

bool IsSole(const v1::Step& step, std::string_view kind) {
  return step.group() == 0 && step.parts_size() == 1 && step.parts(0).kind() == kind;
}

const v1::Table& Created(const v1::Step& step) { return step.parts(0).effects(0).create_table(); }

// The steps that create tables, grouped by connection and by all that they say but the name.
std::map<std::string, std::vector<int>> CreationsByShape(const v1::Scenario& scenario) {
  std::map<std::string, std::vector<int>> shapes;
  for (int i = 0; i < scenario.steps_size(); ++i) {
    if (!IsSole(scenario.steps(i), "create-table")) continue;
    v1::Table shape = Created(scenario.steps(i));
    shape.clear_name();
    if (!shape.has_bounds() && !shape.partitioned()) {
      shapes[absl::StrCat(scenario.steps(i).connection(), TextOf(shape))].push_back(i);
    }
  }
  return shapes;
}

// The first step after `creation` that names its table or a member of its family; else the end.
int FirstMention(const v1::Scenario& scenario, int creation) {
  const std::string& name = Created(scenario.steps(creation)).name();
  const std::string stem = name.substr(0, name.find(kLoopVariable));
  int step = creation + 1;
  while (step < scenario.steps_size() &&
         FindName(TextOf(scenario.steps(step)), stem) == std::string::npos) {
    ++step;
  }
  return step;
}

// Puts one loop in place of the first of `creations`, and removes the others.
v1::Scenario CreateByLoop(v1::Scenario scenario, const std::vector<int>& creations,
                          const std::string& pattern, int count) {
  v1::Table table = Created(scenario.steps(creations[0]));
  table.set_name(pattern);
  for (size_t i = creations.size() - 1; i > 0; --i) {
    scenario = Splice(scenario, creations[i], creations[i] + 1);
  }
  return Splice(scenario, creations[0], creations[0] + 1,
                {Loop(plain::CreateTable(table), Span(1, count))});
}

v1::Scenario RollUpInserts(v1::Scenario scenario) {
  const auto member_written = [&](int i) -> std::optional<std::pair<std::string, int>> {
    if (i >= scenario.steps_size() || !IsSole(scenario.steps(i), "insert")) return std::nullopt;
    return FamilyMember(scenario.steps(i).parts(0).effects(0).add().table());
  };
  for (int first = 0; first < scenario.steps_size(); ++first) {
    const auto member = member_written(first);
    if (!member) continue;
    int count = 1;
    while (member_written(first + count) == std::pair(member->first, member->second + count))
      ++count;
    if (count == 1) continue;
    const int tag = scenario.steps(first).parts(0).effects(0).add().tags().first();
    scenario = Splice(scenario, first, first + count,
                      {Loop(plain::Insert(member->first, tag), Span(member->second, count))});
  }
  return scenario;
}

}  // namespace

std::map<std::string, v1::Range> FamiliesOf(const v1::Scenario& scenario) {
  std::map<std::string, v1::Range> families;
  for (const v1::Step& step : scenario.steps()) {
    if (IsSole(step, "create-table") && step.parts(0).has_loop()) {
      families[Created(step).name()] = step.parts(0).loop();
    }
  }
  return families;
}

v1::Scenario NarrowFamily(v1::Scenario scenario, const std::string& pattern,
                          const v1::Range& kept) {
  for (v1::Step& step : *scenario.mutable_steps()) {
    for (int i = step.parts_size() - 1; i >= 0; --i) {
      v1::Part& part = *step.mutable_parts(i);
      if (!absl::StrContains(part.sql(), pattern)) continue;
      const int first = std::max(part.loop().first(), kept.first());
      const int end =
          std::min(part.loop().first() + part.loop().count(), kept.first() + kept.count());
      *part.mutable_loop() = Span(first, end - first);
      if (end <= first) step.mutable_parts()->DeleteSubrange(i, 1);
    }
  }
  return scenario;
}

v1::Scenario Unroll(v1::Scenario scenario) {
  for (v1::Step& step : *scenario.mutable_steps()) {
    if (step.parts_size() != 1 || step.parts(0).loop().count() != 1) continue;
    v1::Part& part = *step.mutable_parts(0);
    part = Round(part, part.loop().first());
    if (plain::IsPlain(part.kind())) step.clear_form();
  }
  return scenario;
}

std::vector<v1::Scenario> Folded(const v1::Scenario& scenario) {
  std::vector<v1::Scenario> folded;
  const std::string pattern = NewPattern(scenario);
  for (const auto& [unused, creations] : CreationsByShape(scenario)) {
    std::vector<int> singles;
    std::vector<int> bystanders;
    int bystanding_tables = 0;
    std::multimap<int, int> by_first_mention;
    for (const int creation : creations) {
      const v1::Part& part = scenario.steps(creation).parts(0);
      const int mention = FirstMention(scenario, creation);
      if (mention == scenario.steps_size()) {
        bystanders.push_back(creation);
        bystanding_tables += std::max(1, part.loop().count());
      }
      if (part.has_loop()) continue;
      singles.push_back(creation);
      by_first_mention.emplace(mention, creation);
    }
    if (std::ssize(singles) >= kFewestToFold) {
      std::map<std::string, std::string> names;
      for (const auto& [mention, creation] : by_first_mention) {
        const std::string member = InRound(pattern, static_cast<int>(names.size()) + 1);
        names[Created(scenario.steps(creation)).name()] = member;
      }
      folded.push_back(RollUpInserts(CreateByLoop(Renamed(scenario, names), singles, pattern,
                                                  static_cast<int>(singles.size()))));
    }
    if (bystanders.size() > 1 && bystanding_tables >= kFewestToFold) {
      folded.push_back(CreateByLoop(scenario, bystanders, pattern, bystanding_tables));
    }
  }
  return folded;
}

v1::Step Bystanders(const v1::Scenario& scenario, int count) {
  v1::Table table;
  table.set_name(NewPattern(scenario));
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  return Loop(plain::CreateTable(table), Span(1, count));
}

}  // namespace pgresidue
