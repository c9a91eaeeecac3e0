#pragma once

// Turns a kind's template into steps on the scenario's own tables.

#include "verifier/generate/builder.h"

namespace pgresidue {

// The errors that a statement may rightly give when the model does not know its table's constraints
// or rows. Syntax errors and internal errors are not among them.
const std::vector<std::string>& OrderlyErrors();

class DisturbedStep;

// What the caller chooses for the template.
struct Given {
  const v1::Table* table = nullptr;  // `t`.
  DisturbedStep* disturbed = nullptr;
  // If set, it gets the last statement, which is not appended.
  std::optional<v1::Part>* last = nullptr;
};

// Runs the template's lines until one does not apply or the model refuses a step. Whether it got to
// their end.
bool Instantiate(Builder& builder, const StepKind& kind, const Given& given = {});

// A statement of a kind that writes to `table`, after appending any steps that set it up. The
// caller chooses the context: by itself, in a DO block, in a pipeline.
std::optional<v1::Part> WriteOf(Builder& builder, const StepKind& kind, const v1::Table& table);

v1::Place PlaceOf(Builder& builder, const StepKind& kind);

// For a text that names no table.
std::string Expand(Builder& builder, std::string_view text);

}  // namespace pgresidue
