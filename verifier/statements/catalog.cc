#include "verifier/statements/catalog.h"

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "base/sha256.h"
#include "profiles/profile.h"
#include "verifier/model/world.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {

std::string StepKind::Text(std::string_view verb) const {
  const auto found = texts.lower_bound(verb);
  return found == texts.end() || found->first != verb ? "" : found->second;
}

bool StepKind::Fails() const { return std::ranges::count(lines, "step", &TemplateLine::verb) > 0; }

const Catalog& BuiltInCatalog() {
  static const Catalog* const catalog = [] {
    const std::map<std::string_view, std::string_view> files = {
#include "verifier/statements/templates.inc"
    };
    auto* all = new Catalog;
    for (const auto& [file, text] : files) {
      CHECK_OK(ParseTemplates(file, text, *all));
      all->digest = Sha256(absl::StrCat(all->digest, text));
    }
    for (const Profile::Trace* trace : PartsOf(&Profile::trace)) {
      all->kinds.push_back({.name = std::string(trace->step_kind),
                            .file = "sessions.templates",
                            .percent_on = 40,
                            .sets = std::string(trace->setting),
                            .optional = true,
                            .twin = true,
                            .texts = {{"probe", std::string(trace->probe)}}});
    }
    return all;
  }();
  return *catalog;
}

const StepKind* FindKind(std::string_view name) {
  static const auto* const by_name = [] {
    auto* all = new std::map<std::string_view, const StepKind*>;
    for (const StepKind& kind : AllStepKinds()) all->emplace(kind.name, &kind);
    return all;
  }();
  const auto found = by_name->find(name);
  return found == by_name->end() ? nullptr : found->second;
}

std::string ProbeOf(const StepKind& kind) {
  if (kind.form == StepKind::Form::kIndex) {
    return IndexSql(kind, "pgr_index", "pgr_probe") +
           (kind.unmeasured ? "" : "; SELECT pg_relation_size('pgr_index')");
  }
  if (kind.form == StepKind::Form::kShape && !kind.texts.contains("probe")) {
    v1::Table table;
    table.set_name("pgr_shaped");
    *table.add_shapes() = ShapeOf(kind);
    return plain::CreateTable(table).sql();
  }
  std::string probe = kind.Text("probe");
  for (const auto& [name, items] : BuiltInCatalog().lists)
    absl::StrReplaceAll({{absl::StrCat("${@", name, "}"), items.front()}}, &probe);
  return probe;
}

v1::Shape ShapeOf(const StepKind& kind) {
  v1::Shape shape;
  shape.set_kind(kind.name);
  shape.set_typed(true);
  if (kind.texts.contains("element")) shape.set_element(kind.Text("element"));
  if (kind.texts.contains("parameter")) shape.set_parameter(kind.Text("parameter"));
  if (kind.texts.contains("tablespace")) shape.set_tablespace(kind.Text("tablespace"));
  return shape;
}

std::string IndexSql(const StepKind& kind, std::string_view name, std::string_view table) {
  return absl::Substitute("CREATE $0INDEX $1 ON $2 $3", kind.unique ? "UNIQUE " : "", name, table,
                          kind.Text("index"));
}

bool NeedsReplicas(const v1::Scenario& scenario) {
  return std::ranges::any_of(scenario.steps(), [](const v1::Step& step) {
    const StepKind* kind = step.parts().empty() ? nullptr : FindKind(step.parts(0).kind());
    // A probe has its kind's name, and only asks for the settings.
    return step.server() != v1::Step::SERVER_UNSPECIFIED ||
           (kind != nullptr && kind->replicated &&
            absl::StrContains(step.parts(0).sql(), "pgr_replicated"));
  });
}

std::vector<std::string_view> KindsOf(const v1::Step& step) {
  std::vector<std::string_view> kinds;
  const auto add_if = [&](bool has, std::string_view kind) {
    if (has) kinds.push_back(kind);
  };
  const bool several = step.parts_size() > 1;
  add_if(step.form() == v1::Step::FORM_QUERY && several, "multi-statement");
  add_if(step.form() == v1::Step::FORM_EXTENDED, several ? "pipeline" : "extended-protocol");
  add_if(step.form() == v1::Step::FORM_DISCONNECT, step.restart() ? "crash-restart" : "reconnect");
  for (const v1::Place& place : step.places()) kinds.push_back(place.kind());
  add_if(step.concurrent(), "race");
  add_if(!step.disturbance().empty(), step.disturbance());
  for (const v1::Part& part : step.parts()) {
    kinds.push_back(part.kind());
    add_if(step.form() == v1::Step::FORM_BLOCK && !part.has_loop(), "do-block");
    for (const v1::Effect& effect : part.effects()) {
      if (effect.has_link()) add_if(effect.link().foreign_key(), "foreign-key");
      if (!effect.has_create_table()) continue;
      const v1::Table& table = effect.create_table();
      add_if(IsGlobal(table), "global-table");
      add_if(table.scope() == v1::Table::SCOPE_PERMANENT, "permanent-table");
      add_if(IsTemporary(table) && table.on_commit() == v1::Table::ON_COMMIT_PRESERVE_ROWS,
             "preserve-rows");
      add_if(table.on_commit() == v1::Table::ON_COMMIT_DROP, "on-commit-drop");
      add_if(table.key(), "primary-key");
      add_if(table.toast(), "toast");
      add_if(table.partitioned(), "partition");
      add_if(!table.parent().empty() && !table.has_bounds(), "inheritance");
      add_if(!table.references().empty(), "foreign-key");
      add_if(table.deferred_checks(), "deferred-foreign-key");
      for (const v1::Shape& shape : table.shapes()) kinds.push_back(shape.kind());
    }
  }
  return kinds;
}

}  // namespace pgresidue
