#pragma once

#include "verifier/generate/builder.h"

namespace pgresidue {

// The kind is a shape, "primary-key" or "toast".
void AddTrait(const StepKind& kind, v1::Table& table);

// The local table with shapes drawn from those that are on. A child keeps its parent's columns, as
// does any table without `own_columns`.
v1::Table Shaped(const Builder& builder, v1::Table table, bool own_columns = true);

// The table as an opaque one, with the further columns that templates for such tables use.
v1::Table Opaque(Builder& builder, v1::Table table);

// Whether a column must have a value that only this table's own sequence gives, so that no other
// table can take over its columns.
bool HasCounter(const v1::Table& table);

}  // namespace pgresidue
