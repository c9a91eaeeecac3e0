#pragma once

// Which kinds a smoke scenario has, and in what order it deals them.

#include <cstdint>
#include <vector>

#include "verifier/generate/builder.h"

namespace pgresidue {

// Each is one thing that a commit has to keep track of. Scenarios take them in this order.
enum class Suit : uint8_t {
  kWrites,       // The ways to write a row.
  kNestings,     // Tables made, written and dropped in subtransactions.
  kLinks,        // Foreign keys, partitions and inheritance.
  kDefinitions,  // The other changes of a definition.
  kOthers,       // Procedures, cursors, protocols and sessions.
  kSettings,     // A setting that changes between a write and its commit.
  kFailures,     // Writes and commits that are made to fail.
};
inline constexpr int kSuits = static_cast<int>(Suit::kFailures) + 1;

using Kinds = std::vector<const StepKind*>;

// Whether it ties tables together, so that a commit cannot treat each by itself.
bool IsLink(const StepKind& kind);

// Draws the kinds that are on.
Kinds KindsOfSuit(Suit suit, const SearchSpace& space);

// The builder's kinds of the suit, each as often as its weight calls for and at least once.
Kinds ShuffledCards(const Builder& builder, Suit suit);

// Modes, chains and savepoints: what a transaction may have done before the dealt step.
Kinds ShuffledOpenings(const Builder& builder);

}  // namespace pgresidue
