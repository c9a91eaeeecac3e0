#pragma once

#include <functional>

#include "verifier/generate/builder.h"

namespace pgresidue {

// Prepares the table, makes a change within up to two savepoints that each end either way, and
// observes the table at each stage. Then it uses the table again. Without `change`, any is drawn.
void Surround(Builder& builder, const std::optional<v1::Table>& table,
              const std::function<void()>& change = nullptr);

// In a block that stays open: a row for that share of the first few DELETE ROWS tables.
void WriteEachEmptied(Builder& builder, int percent);

// Makes the change, and then commits and checks writes to some of the tables that it touched.
void UseAfter(Builder& builder, const std::function<void()>& change);

}  // namespace pgresidue
