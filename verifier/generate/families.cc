// Tables by the dozen or the thousand, so that thresholds are crossed and filters saturate.

#include "verifier/generate/families.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "verifier/model/loops.h"

namespace pgresidue {
namespace {

// Stock PostgreSQL rebuilds each index at each commit, so only smaller families have any.
constexpr int kMostShapedTables = 350;

bool AppendLoop(Builder& builder, v1::Part part, const v1::Range& loop) {
  *part.mutable_loop() = loop;
  return builder.Append(MakeStep({part}, v1::Step::FORM_BLOCK));
}

// The session's local ones, and all global ones.
std::vector<Members> AllMembers(const Builder& builder) {
  std::map<std::string, std::set<int>> families;
  for (const World* world : {&builder.world(), &builder.model().globals()}) {
    for (const auto& [name, unused] : world->relations()) {
      if (const auto member = FamilyMember(name)) families[member->first].insert(member->second);
    }
  }
  return AsLoops(families);
}

// From one to all of a loop's worth.
std::optional<Members> PickMembers(const Builder& builder) {
  const std::vector<Members> loops = AllMembers(builder);
  if (loops.empty()) return std::nullopt;
  const auto& [pattern, numbers] = dice::Among(loops);
  const int size = numbers.count();
  const int some = dice::Between(1, size);
  const int count = std::min(size, dice::OneOf({2, some / 8 + 1, some, size - 1, size}));
  if (count == 0) return std::nullopt;
  return Members{pattern, Span(numbers.first() + dice::Between(0, size - count), count)};
}

void WriteMany(Builder& builder) {
  if (const auto members = PickMembers(builder)) {
    AppendLoop(builder, plain::Insert(members->pattern, builder.NewTags(v1::Table())),
               members->numbers);
  }
}

// Every family in one transaction: the most that this scenario can put into a filter.
void WriteAll(Builder& builder) {
  const std::vector<Members> loops = AllMembers(builder);
  if (loops.empty()) return;
  builder.Append(plain::Control(v1::Control::COMMAND_BEGIN));
  for (const auto& [pattern, numbers] : loops) {
    AppendLoop(builder, plain::Insert(pattern, builder.NewTags(v1::Table())), numbers);
  }
  builder.Append(plain::Control(v1::Control::COMMAND_COMMIT));
}

// From either end, so that the members that remain are still consecutive.
void DropMany(Builder& builder) {
  const auto members = PickMembers(builder);
  if (!members) return;
  const v1::Range& numbers = members->numbers;
  const auto exists = [&](int number) {
    return builder.world().Exists(InRound(members->pattern, number));
  };
  if (exists(numbers.first() - 1) && exists(numbers.first() + numbers.count())) return;
  AppendLoop(builder, plain::DropTable(members->pattern), numbers);
}

void CreateSome(Builder& builder) {
  if (builder.space().local_tables && builder.world().relations().size() < 30) {
    CreateFamily(builder, dice::Between(2, 12), /*global=*/false);
  }
}

}  // namespace

void CreateFamily(Builder& builder, int count, bool global) {
  v1::Table table = builder.NewTable();
  table.set_name(absl::StrCat(builder.NewName("m"), "_", kLoopVariable));
  if (count > 20 || global) table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  if (count > kMostShapedTables) {
    table.set_key(false);
    table.set_toast(false);
  }
  if (global) {
    table = builder.dialect()->Global(table);
  } else if (count <= kMostShapedTables && builder.On("foreign-key")) {
    const auto other =
        builder.Pick([](const v1::Table& each) { return IsOrdinary(each) && each.key(); });
    if (other && dice::Percent(50)) table.add_references(other->name());
  }
  AppendLoop(builder, plain::CreateTable(table), Span(1, count));
}

std::optional<std::pair<std::string, int>> FamilyMember(std::string_view table) {
  const size_t separator = table.find('_', kNamePrefix.size());
  int number = 0;
  if (separator == std::string_view::npos ||
      !absl::SimpleAtoi(table.substr(separator + 1), &number)) {
    return std::nullopt;
  }
  return std::pair(absl::StrCat(table.substr(0, separator + 1), kLoopVariable), number);
}

std::vector<Members> AsLoops(const std::map<std::string, std::set<int>>& families) {
  std::vector<Members> loops;
  for (const auto& [pattern, numbers] : families) {
    for (const int number : numbers) {
      if (!numbers.contains(number - 1)) loops.push_back({pattern, Span(number, 0)});
      loops.back().numbers.set_count(loops.back().numbers.count() + 1);
    }
  }
  return loops;
}

Makers FamilyMakers() {
  return {{"create-many", CreateSome},
          {"write-many", WriteMany},
          {"write-all", WriteAll},
          {"drop-many", DropMany}};
}

}  // namespace pgresidue
