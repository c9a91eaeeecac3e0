#include "verifier/generate/smoke.h"

#include <algorithm>
#include <array>

#include "verifier/generate/arrangements.h"
#include "verifier/generate/families.h"
#include "verifier/generate/generators.h"
#include "verifier/generate/global_tables.h"
#include "verifier/generate/reads.h"
#include "verifier/generate/sessions.h"
#include "verifier/generate/suits.h"

namespace pgresidue {
namespace {

constexpr int kMostSteps = 160;
// Each round of the suits has one more scenario, with a crowd of dozens or hundreds of tables.
constexpr int kCrowdTurn = 3;
constexpr int kMostTablesBesideCrowd = 30;

// With the block or the savepoint that it needs.
void AppendOpening(Builder& builder, const StepKind& kind) {
  for (const char* needed : {"", "begin", "savepoint"}) {
    AppendByName(builder, needed);
    const int before = builder.scenario().steps_size();
    AppendKind(builder, kind);
    if (builder.scenario().steps_size() > before) return;
  }
}

void EndTransaction(Builder& builder, int percent_committed = 100) {
  if (!dice::Percent(percent_committed) ||
      !builder.Append(plain::Control(v1::Control::COMMAND_COMMIT)))
    builder.Append(plain::Control(v1::Control::COMMAND_ROLLBACK));
}

bool IsEmptied(const v1::Table& table) { return HoldsRows(table) && DeletesRows(table); }

// With one alone, a commit has no choice to make.
void HaveTwoEmptied(Builder& builder) {
  const auto is_emptied = [](const auto& each) { return IsEmptied(*each.second.table); };
  for (int tries = 0;
       tries < 4 && std::ranges::count_if(builder.world().relations(), is_emptied) < 2; ++tries)
    AppendByName(builder, "create-table");
}

void Deal(Builder& builder, const StepKind& kind, const StepKind* opening) {
  if (kind.role == StepKind::Role::kDefinition && dice::Percent(IsLink(kind) ? 70 : 35)) {
    UseAfter(builder, [&] { AppendKind(builder, kind); });
    return;
  }
  if (kind.role == StepKind::Role::kDefinition && dice::Percent(50)) {
    Surround(builder, builder.PickTarget(), [&] { AppendKind(builder, kind); });
    return;
  }
  // A write stands alone, so that no other use of its table can make up for it.
  const int beside = kind.form == StepKind::Form::kWrite ? 0 : 50;
  if (opening != nullptr) AppendOpening(builder, *opening);
  if (dice::Percent(beside)) builder.AppendWriteInBlock();
  AppendKind(builder, kind);
  if (dice::Percent(beside)) builder.AppendWriteInBlock();
  EndTransaction(builder);
}

// Changes of the session's tables and their rows, with subtransactions around some of them.
void AppendNesting(Builder& builder, int depth) {
  constexpr int kMostDepth = 2;
  constexpr size_t kMostTables = 5;
  for (int items = dice::Between(depth == 0 ? 2 : 1, depth == 0 ? 4 : 2); items > 0; --items) {
    const std::string name = absl::StrCat("level", depth);
    if (depth < kMostDepth && dice::Percent(45) &&
        builder.Append(plain::Control(v1::Control::COMMAND_SAVEPOINT, name))) {
      AppendNesting(builder, depth + 1);
      builder.Append(plain::Control(dice::Percent(depth == 0 ? 70 : 40)
                                        ? v1::Control::COMMAND_ROLLBACK_TO
                                        : v1::Control::COMMAND_RELEASE,
                                    name));
      continue;
    }
    const char* const adds =
        builder.world().relations().size() < kMostTables ? "create-table" : "drop-table";
    AppendByName(builder, dice::OneOf({adds, adds, "drop-table", "drop-table", "truncate", "insert",
                                       "insert", "insert", "insert"}));
  }
}

// The second transaction shows whether the server still knows which tables to empty.
void DealNesting(Builder& builder) {
  if (dice::Percent(70)) HaveTwoEmptied(builder);
  AppendByName(builder, "begin");
  AppendNesting(builder, 0);
  if (!builder.session().now.written.empty() && dice::Percent(30))
    AppendCheck(builder, /*everything=*/true);
  EndTransaction(builder, 80);
  AppendCheck(builder, /*everything=*/false);
  AppendByName(builder, "gone-table");
  if (dice::Percent(50)) return;
  WriteEachEmptied(builder, 100);
  EndTransaction(builder);
  AppendCheck(builder, /*everything=*/false);
}

// Just past a power of two, where a threshold or a limit is likeliest to lie.
int CrowdSize(int64_t round) {
  constexpr auto kPowers = std::to_array({64, 256, 16, 128, 32, 16});
  const int power = kPowers[round % kPowers.size()];
  return power + dice::Between(2, power / 4);
}

void CreateFirstTables(Builder& builder, Suit suit) {
  const bool global = builder.dialect() != nullptr;
  if (suit == Suit::kWrites) builder.set_percent_kept(15);
  for (int count = suit == Suit::kNestings ? 1 : dice::Between(2, 4); count > 0; --count) {
    if (global) DefineGlobalTable(builder);
    AppendByName(builder, global ? "first-use" : "create-table");
    builder.Settle();
  }
  if (suit != Suit::kNestings) HaveTwoEmptied(builder);
  if (suit != Suit::kWrites) return;
  // Every write then also goes through indexes, and some ways of writing need a partition.
  for (const char* kind : {"create-index", "create-index", "partition"})
    AppendByName(builder, kind);
}

void DealCards(Builder& builder, Suit suit, const std::function<bool()>& has_room) {
  Kinds openings;
  for (const StepKind* kind : ShuffledCards(builder, suit)) {
    if (!has_room()) break;
    HaveTwoEmptied(builder);
    if (openings.empty()) openings = ShuffledOpenings(builder);
    const StepKind* opening = nullptr;
    if (!openings.empty() && dice::Percent(50)) {
      opening = openings.back();
      openings.pop_back();
    }
    Deal(builder, *kind, opening);
    if (builder.just_committed()) AppendCheck(builder, /*everything=*/false);
    builder.Settle();
  }
}

v1::Scenario Build(int64_t number, const SearchSpace& space) {
  // An extension has bugs of its own, which take long to tell from new ones.
  const auto native = std::ranges::find_if(space.dialects, &Dialect::native);
  const Dialect* dialect = nullptr;
  if (native != space.dialects.end() && number % 5 != 3) dialect = &*native;
  if (!space.local_tables) dialect = &dice::Among(space.dialects);
  const int64_t round = number / (kSuits + 1);
  const int64_t turn = number % (kSuits + 1);
  const auto suit =
      static_cast<Suit>(turn == kCrowdTurn ? round % kSuits : turn - (turn > kCrowdTurn ? 1 : 0));
  Builder builder(space, KindsOfSuit(suit, space), dialect);
  CreateFirstTables(builder, suit);

  // Room for the most tables that one card creates.
  const int table_limit = std::min(
      space.max_tables - 20, (turn == kCrowdTurn ? CrowdSize(round) : 0) + kMostTablesBesideCrowd);
  // A nesting's steps are cheap.
  int most_steps = suit == Suit::kNestings ? 2 * kMostSteps : kMostSteps;
  if (const int crowd = table_limit - kMostTablesBesideCrowd; crowd > 0 && space.local_tables) {
    CreateFamily(builder, crowd, /*global=*/false);
    AppendEnding(builder, "write-all");
    most_steps = kMostSteps / 5;
  }
  const auto has_room = [&] {
    return builder.scenario().steps_size() <= most_steps && builder.TablesCreated() < table_limit;
  };
  if (suit == Suit::kSettings) VaryEachSetting(builder);
  for (int deals = 0; suit == Suit::kNestings && deals < most_steps && has_room(); ++deals) {
    DealNesting(builder);
    builder.Settle();
  }
  DealCards(builder, suit, has_room);
  AppendEnding(builder, "");
  return builder.scenario();
}

}  // namespace

v1::Scenario SmokeScenario(uint64_t seed, int64_t number, const SearchSpace& space) {
  return Sample(rc::gen::exec([&] { return Build(number, space); }), seed, number, 3);
}

}  // namespace pgresidue
