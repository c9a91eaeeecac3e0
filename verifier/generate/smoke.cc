#include "verifier/generate/smoke.h"

#include <algorithm>

#include "verifier/generate/arrangements.h"
#include "verifier/generate/families.h"
#include "verifier/generate/generators.h"
#include "verifier/generate/global_tables.h"
#include "verifier/generate/reads.h"
#include "verifier/generate/sessions.h"

namespace pgresidue {
namespace {

using Kinds = std::vector<const StepKind*>;

// What a scenario deals. They take turns in this order.
enum class Suit : uint8_t { kWrites, kDefinitions, kOthers };
constexpr int kSuits = 3;
constexpr int kMostSteps = 200;

Suit SuitOf(const StepKind& kind) {
  if (kind.form == StepKind::Form::kWrite) return Suit::kWrites;
  return kind.role == StepKind::Role::kDefinition ? Suit::kDefinitions : Suit::kOthers;
}

// Rare kinds are so because they are slow, or because stock gets them wrong.
bool Suits(const StepKind& kind) {
  const bool is_rare = kind.percent_on < 8 && kind.form != StepKind::Form::kPlace;
  return !is_rare && !kind.no_smoke && !kind.opaque && !kind.replicated &&
         (!kind.disturbs || kind.Fails()) && kind.most == 0 && kind.access != Access::kPrivate;
}

// The kinds of the suit are dealt once each, so many can be on.
int PercentOn(const StepKind& kind, Suit suit) {
  if (kind.disturbs) return suit == Suit::kOthers ? kind.percent_on : 0;
  if (kind.form == StepKind::Form::kShape || kind.form == StepKind::Form::kPlace)
    return kind.percent_on;
  // Traits of tables, and what surrounds the dealt step.
  if (kind.weight == 0 || kind.role == StepKind::Role::kControl)
    return std::max(kind.percent_on, 60);
  if (SuitOf(kind) != suit) return kind.percent_on == 100 ? 100 : 0;
  return suit == Suit::kWrites ? 100 : 2 * kind.percent_on;
}

Kinds DrawKinds(Suit suit, const SearchSpace& space) {
  std::set<std::string, std::less<>> on = {"begin", "rollback", "measure", "drop-table"};
  for (const StepKind& kind : AllStepKinds()) {
    if (!Suits(kind) || !dice::Percent(PercentOn(kind, suit))) continue;
    on.insert(kind.name);
    on.insert(kind.builds_on.begin(), kind.builds_on.end());
  }
  Kinds kinds;
  for (const StepKind& kind : AllStepKinds()) {
    if (on.contains(kind.name) && Suits(kind) && space.kinds.contains(kind.name))
      kinds.push_back(&kind);
  }
  return kinds;
}

// A kind comes as often as its weight calls for, and at least once.
Kinds Shuffled(const Builder& builder, Suit suit) {
  constexpr int kWeightPerCard = 6;
  Kinds cards;
  for (const StepKind* kind : builder.kinds()) {
    if (kind->weight == 0 || kind->disturbs || SuitOf(*kind) != suit) continue;
    if (kind->role == StepKind::Role::kControl && !kind->arranges) continue;
    for (int copies = std::clamp(kind->weight / kWeightPerCard, 1, 3); copies > 0; --copies)
      cards.insert(cards.begin() + dice::Between(0, static_cast<int>(cards.size())), kind);
  }
  return cards;
}

// Savepoints, chains and modes, evenly.
void AppendControls(Builder& builder, int percent) {
  Kinds controls;
  for (const StepKind* kind : builder.kinds()) {
    if (kind->role == StepKind::Role::kControl && !kind->arranges) controls.push_back(kind);
  }
  for (int count = dice::Percent(percent) ? dice::Between(1, 3) : 0; count > 0; --count) {
    if (builder.Idle() && dice::Percent(70)) AppendByName(builder, "begin");
    if (!controls.empty()) AppendKind(builder, *dice::Among(controls));
  }
}

void Deal(Builder& builder, const StepKind& kind) {
  if (kind.role == StepKind::Role::kDefinition && dice::Percent(50)) {
    Surround(builder, builder.PickTarget(), [&] { AppendKind(builder, kind); });
    return;
  }
  // A write stands alone, so that no other use of its table can make up for it.
  const int beside = kind.form == StepKind::Form::kWrite ? 0 : 50;
  AppendControls(builder, 50);
  if (dice::Percent(beside)) builder.AppendWriteInBlock();
  AppendKind(builder, kind);
  if (!builder.Idle()) AppendControls(builder, 25);
  if (dice::Percent(beside)) builder.AppendWriteInBlock();
  if (!builder.Append(plain::Control(v1::Control::COMMAND_COMMIT)))
    builder.Append(plain::Control(v1::Control::COMMAND_ROLLBACK));
}

// A few of the numbers have dozens or hundreds of tables.
int FamilySize(int64_t number) {
  if (number % 32 == 13) return dice::Between(130, 350);
  return number % 8 == 5 ? dice::Between(12, 80) : 0;
}

v1::Scenario Build(int64_t number, const SearchSpace& space) {
  // An extension has bugs of its own, which take long to tell from new ones.
  const auto native = std::ranges::find_if(space.dialects, &Dialect::native);
  const Dialect* dialect = nullptr;
  if (native != space.dialects.end() && number % 4 != 3) dialect = &*native;
  if (!space.local_tables) dialect = &dice::Among(space.dialects);
  const auto suit = static_cast<Suit>(number % kSuits);
  Builder builder(space, DrawKinds(suit, space), dialect);
  // Room for the most tables that one step kind creates.
  const int table_limit = std::min(space.max_tables - 15, FamilySize(number) + 25);
  for (int count = dice::Between(2, 4); count > 0; --count) {
    if (dialect != nullptr) DefineGlobalTable(builder);
    AppendByName(builder, dialect != nullptr ? "first-use" : "create-table");
    builder.Settle();
  }
  // Some ways of writing need one.
  if (suit == Suit::kWrites) AppendByName(builder, "partition");
  if (const int family = table_limit - 25; family > 0 && space.local_tables) {
    CreateFamily(builder, family, /*global=*/false);
    AppendEnding(builder, "write-all");
  }
  const int most_steps = table_limit > 25 ? kMostSteps / 8 : kMostSteps;
  for (const StepKind* kind : Shuffled(builder, suit)) {
    if (builder.scenario().steps_size() > most_steps || builder.TablesCreated() >= table_limit)
      break;
    if (builder.world().relations().size() < 2) AppendByName(builder, "create-table");
    Deal(builder, *kind);
    if (builder.just_committed()) AppendCheck(builder, /*everything=*/false);
    builder.Settle();
  }
  if (suit == Suit::kWrites && number % 2 == 1 && table_limit <= 25) VaryEachSetting(builder);
  AppendEnding(builder, "");
  return builder.scenario();
}

}  // namespace

v1::Scenario SmokeScenario(uint64_t seed, int64_t number, const SearchSpace& space) {
  return Sample(rc::gen::exec([&] { return Build(number, space); }), seed, number, 3);
}

}  // namespace pgresidue
