#include "verifier/generate/suits.h"

#include <algorithm>

namespace pgresidue {
namespace {

bool IsCard(const StepKind& kind, Suit suit) {
  if (kind.form == StepKind::Form::kWrite) return suit == Suit::kWrites || suit == Suit::kFailures;
  if (IsLink(kind)) return suit == Suit::kLinks;
  return suit == (kind.role == StepKind::Role::kDefinition ? Suit::kDefinitions : Suit::kOthers);
}

// Rare kinds are so because they are slow, or because stock gets them wrong.
bool Suits(const StepKind& kind) {
  const bool is_rare = kind.percent_on < 8 && kind.form != StepKind::Form::kPlace;
  return !is_rare && !kind.no_smoke && !kind.opaque && !kind.replicated &&
         (!kind.disturbs || kind.Fails()) && kind.most == 0 && kind.access != Access::kPrivate;
}

// The kinds of the suit are dealt once each, so many can be on.
int PercentOn(const StepKind& kind, Suit suit) {
  if (kind.disturbs) return suit == Suit::kFailures ? 2 * kind.percent_on : 0;
  if (kind.form == StepKind::Form::kShape || kind.form == StepKind::Form::kPlace)
    return kind.percent_on;
  if (suit == Suit::kLinks && IsLink(kind)) return 100;
  if (suit == Suit::kWrites && kind.role == StepKind::Role::kControl) return 100;
  // Traits of tables, and what surrounds the dealt step.
  if (kind.weight == 0 || kind.role == StepKind::Role::kControl)
    return std::max(kind.percent_on, 60);
  if (!IsCard(kind, suit)) return kind.percent_on == 100 ? 100 : 0;
  return suit == Suit::kWrites ? 100 : 2 * kind.percent_on;
}

}  // namespace

bool IsLink(const StepKind& kind) {
  const auto is_basic = [](std::string_view name) {
    return name == "foreign-key" || name == "partition" || name == "inheritance";
  };
  return kind.role == StepKind::Role::kDefinition &&
         (is_basic(kind.name) || std::ranges::any_of(kind.builds_on, is_basic));
}

Kinds KindsOfSuit(Suit suit, const SearchSpace& space) {
  std::set<std::string, std::less<>> on = {"begin", "rollback", "measure", "drop-table",
                                           "gone-table"};
  if (suit == Suit::kWrites) on.insert({"toast", "create-index"});
  if (suit == Suit::kLinks) on.insert({"primary-key", "preserve-rows"});
  if (suit == Suit::kFailures) on.insert({"primary-key", "index-scan"});
  if (suit == Suit::kNestings)
    on.insert({"release", "rollback-to", "savepoint", "truncate", "on-commit-drop"});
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

Kinds ShuffledCards(const Builder& builder, Suit suit) {
  constexpr int kWeightPerCard = 6;
  Kinds cards;
  for (const StepKind* kind : builder.kinds()) {
    if (kind->weight == 0 || kind->disturbs || !IsCard(*kind, suit)) continue;
    if (kind->role == StepKind::Role::kControl && !kind->arranges) continue;
    for (int copies = std::clamp(kind->weight / kWeightPerCard, 1, 3); copies > 0; --copies)
      cards.insert(cards.begin() + dice::Between(0, static_cast<int>(cards.size())), kind);
  }
  return cards;
}

Kinds ShuffledOpenings(const Builder& builder) {
  Kinds cards;
  for (const StepKind* kind : builder.kinds()) {
    if (kind->role == StepKind::Role::kControl && !kind->arranges && kind->name != "commit" &&
        kind->name != "rollback")
      cards.insert(cards.begin() + dice::Between(0, static_cast<int>(cards.size())), kind);
  }
  return cards;
}

}  // namespace pgresidue
