#include "verifier/generate/shapes.h"

#include "absl/strings/match.h"
#include "verifier/generate/instantiate.h"

namespace pgresidue {

void AddTrait(const StepKind& kind, v1::Table& table) {
  if (kind.form == StepKind::Form::kShape) *table.add_shapes() = ShapeOf(kind);
  if (kind.name == "primary-key") table.set_key(true);
  if (kind.name == "toast" || kind.name == "toasted-default") table.set_toast(true);
}

v1::Table Shaped(const Builder& builder, v1::Table table, bool own_columns) {
  if (!IsLocal(table) || table.partitioned()) return table;
  own_columns &= table.parent().empty();
  for (const StepKind* kind : builder.kinds()) {
    if (kind->form != StepKind::Form::kShape) continue;
    const v1::Shape shape = ShapeOf(*kind);
    if ((shape.has_element() || shape.typed()) && !own_columns) continue;
    if (shape.typed() && !table.references().empty()) continue;
    if (!builder.Draws(kind->name, shape.typed() ? 20 : 40)) continue;
    AddTrait(*kind, table);
    own_columns &= !shape.typed();
  }
  return table;
}

v1::Table Opaque(Builder& builder, v1::Table table) {
  const StepKind& kind = *FindKind("constrained-table");
  table.set_opaque(true);
  table.set_key(dice::Percent(60));
  const bool may_count = !IsGlobal(table) || (builder.dialect()->Allows("serial") &&
                                              builder.dialect()->Allows("identity"));
  for (auto [element, end] = kind.texts.equal_range("element"); element != end; ++element) {
    v1::Shape& shape = *table.add_shapes();
    shape.set_kind(kind.name);
    do {
      shape.set_element(Expand(builder, element->second));
    } while (!may_count && (absl::StrContains(shape.element(), "serial") ||
                            absl::StrContains(shape.element(), "IDENTITY")));
  }
  return Shaped(builder, table, /*own_columns=*/false);
}

bool HasCounter(const v1::Table& table) {
  return std::ranges::any_of(table.shapes(), [](const v1::Shape& shape) {
    return shape.kind() == "identity-column" || shape.kind() == "serial-column";
  });
}

}  // namespace pgresidue
