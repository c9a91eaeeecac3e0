// The `let` lines of templates, and the ${...} in their SQL.

#include "verifier/generate/slots.h"

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "verifier/generate/shapes.h"

namespace pgresidue {
namespace {

constexpr std::string_view kLargeValue = "(7::numeric ^ 4000)::text";

// Takes "a | b}" from the front of `text`, and returns its alternatives.
std::vector<std::string_view> TakeAlternatives(std::string_view& text) {
  std::vector<std::string_view> alternatives;
  size_t start = 0;
  size_t at = 0;
  for (int depth = 0; depth > 0 || text.at(at) != '}'; ++at) {
    depth += (text.at(at) == '{' ? 1 : 0) - (text[at] == '}' ? 1 : 0);
    if (depth > 0 || at < start || text.substr(at, 3) != " | ") continue;
    alternatives.push_back(text.substr(start, at - start));
    start = at + 3;
  }
  alternatives.push_back(text.substr(start, at - start));
  text.remove_prefix(at + 1);
  return alternatives;
}

const std::vector<std::string>& List(std::string_view name) {
  const auto found = BuiltInCatalog().lists.find(name);
  CHECK(found != BuiltInCatalog().lists.end()) << "there is no list " << name;
  return found->second;
}

}  // namespace

const v1::Table* Slots::FindTable(std::string_view name) const {
  const auto found = tables_.find(name);
  return found == tables_.end() ? nullptr : &found->second;
}

const v1::Table& Slots::Table(std::string_view name) const {
  CHECK(FindTable(name) != nullptr) << name << " is no table";
  return *FindTable(name);
}

v1::Range Slots::Tags(std::string_view name) {
  if (const auto found = tags_.find(name); found != tags_.end()) return found->second;
  CHECK(name.starts_with("tag")) << name << " is not bound";
  return tags_[std::string(name)] = Span(builder_->NewTags(Table("t")));
}

std::string Slots::Text(std::string_view name) {
  if (const v1::Table* table = FindTable(name)) return table->name();
  if (const auto found = texts_.find(name); found != texts_.end()) return found->second;
  if (name.starts_with("name")) return texts_[std::string(name)] = builder_->NewName("n");
  return absl::StrCat(Tags(name).first());
}

std::string Slots::Value(std::string_view name, std::vector<std::string>* tables) {
  if (name.starts_with('@')) return Expand(dice::Among(List(name.substr(1))), tables);
  if (name == "space") return " ";
  if (name == "local-tables") {
    std::vector<std::string> names;
    for (const auto& [each, relation] : builder_->world().relations()) {
      if (IsLocal(*relation.table)) names.push_back(each);
    }
    return absl::StrJoin(names, ",");
  }
  const auto [base, field] =
      std::pair<std::string_view, std::string_view>(absl::StrSplit(name, absl::MaxSplits('.', 1)));
  if (tables != nullptr && FindTable(base) != nullptr) tables->push_back(Table(base).name());
  if (field.empty() || texts_.contains(name)) return Text(name);
  if (field == "first-word") return Text(base).substr(0, Text(base).find(' '));
  if (field == "last") return absl::StrCat(Tags(base).first() + Tags(base).count() - 1);
  if (field == "lines") {
    std::vector<int> tags(Tags(base).count());
    absl::c_iota(tags, Tags(base).first());
    return absl::StrJoin(tags, "\n");
  }
  const v1::Table& table = Table(base);
  if (field == "definition") return plain::CreateTable(table).sql();
  if (field == "clauses") return OnCommitClause(table);
  if (field == "columns")
    return absl::StrCat("(id int", table.key() ? " PRIMARY KEY" : "", ", note ", NoteType(table),
                        ")");
  CHECK(field == "note") << "there is no " << name;
  return absl::StrCat(table.toast() && dice::Percent(50) ? kLargeValue : "NULL",
                      "::", NoteType(table));
}

std::string Slots::Expand(std::string_view text, std::vector<std::string>* tables) {
  std::string expanded;
  for (size_t at = 0; (at = text.find("${")) != std::string_view::npos;) {
    expanded += text.substr(0, at);
    text.remove_prefix(at + 2);
    const std::vector<std::string_view> choices = TakeAlternatives(text);
    expanded +=
        choices.size() == 1 ? Value(choices[0], tables) : Expand(dice::Among(choices), tables);
  }
  return absl::StrCat(expanded, text);
}

v1::Table Slots::WithTraits(v1::Table table, const Words& traits) {
  for (std::string_view trait : traits) {
    const bool has = !absl::ConsumePrefix(&trait, "!");
    if (trait == "key") {
      table.set_key(has);
    } else if (trait == "toast") {
      table.set_toast(has);
    } else if (trait == "kept" || trait == "permanent") {
      table.clear_on_commit();
      if (trait == "permanent") table.set_scope(v1::Table::SCOPE_PERMANENT);
    } else if (trait == "global" || trait == "global-if-any") {
      if (builder_->dialect() != nullptr) table = builder_->dialect()->Global(table);
    } else if (absl::ConsumePrefix(&trait, "child-of:")) {
      table.set_parent(Table(trait).name());
    } else if (trait == "opaque") {
      table = Opaque(*builder_, table);
    } else {
      CHECK(trait == "shaped" || trait == "with-parameters") << "there is no trait " << trait;
      table = Shaped(*builder_, table, /*own_columns=*/trait == "shaped");
    }
  }
  return table;
}

std::optional<v1::Table> Slots::FindOrMake(const std::string& source, const Words& words) {
  Builder& builder = *builder_;
  const auto fits = [&](const v1::Table& table) {
    return table.scope() != v1::Table::SCOPE_CURSOR && (source != "opaque" || table.opaque()) &&
           absl::c_all_of(words, [&](const std::string& filter) { return Fits(table, filter); });
  };
  if (source == "target") return builder.PickTarget();
  if (source == "table") return builder.Pick(fits);
  if (source == "drawn") return WithTraits(builder.NewTable(), words);
  if (source == "new") {
    v1::Table table;
    table.set_name(builder.NewName("t"));
    table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
    return WithTraits(table, words);
  }
  if (source == "definition") {
    const std::optional<v1::Table> table = builder.PickDefinition();
    return table && fits(*table) ? table : std::nullopt;
  }
  if (source == "opaque") {
    for (int tries = 0; tries < 2 && !builder.Pick(fits); ++tries)
      AppendByName(builder, "constrained-table");
    return builder.Pick(fits);
  }
  const v1::Table& table = Table(words.at(0));
  if (source == "referenced") return *builder.world().Find(dice::Among(table.references()));
  CHECK(source == "ancestor") << "there is no source " << source;
  const v1::Table& parent = *builder.world().Find(table.parent());
  const bool higher = words.size() == 1 && !parent.parent().empty() && dice::Percent(50);
  return higher ? *builder.world().Find(parent.parent()) : parent;
}

std::optional<int> Slots::Row(const v1::Table& table, bool or_insert) {
  if (or_insert && !builder_->PickRow(table) && HoldsRows(table) && !table.opaque()) {
    builder_->Append(plain::Control(v1::Control::COMMAND_BEGIN));
    builder_->Append(plain::Insert(table.name(), builder_->NewTags(table)));
  }
  return builder_->PickRow(table);
}

bool Slots::Let(std::string_view line) {
  const Words head = absl::StrSplit(line, absl::MaxSplits(' ', 2));
  const std::string& name = head.at(0);
  const std::string& source = head.at(1);
  const std::string rest = head.size() > 2 ? Expand(head[2]) : "";
  const Words words = absl::StrSplit(rest, ' ', absl::SkipEmpty());
  // The caller's choice stands, if it fits. Any global table does before its first use.
  if (const v1::Table* given = FindTable(name)) {
    return !builder_->world().Exists(given->name()) ||
           absl::c_all_of(words, [&](const std::string& filter) { return Fits(*given, filter); });
  }
  if (source == "text") {
    texts_[name] = rest;
  } else if (source == "pick") {
    for (const std::string_view field : absl::StrSplit(dice::Among(List(rest)), "; ")) {
      const Words both = absl::StrSplit(field, absl::MaxSplits(": ", 1));
      texts_[name + "." + both[0]] = Expand(both.at(1));
    }
  } else if (source == "tags") {
    const int count = words.size() == 1 ? 1 : std::stoi(dice::Among(std::span(words).subspan(1)));
    tags_[name] = Span(builder_->NewTags(Table(words.at(0)), count), count);
  } else if (source == "row") {
    const std::optional<int> row = Row(Table(words.at(0)), words.size() > 1);
    if (row) tags_[name] = Span(*row);
    return row.has_value();
  } else {
    const std::optional<v1::Table> table = FindOrMake(source, words);
    if (table) tables_[name] = *table;
    return table.has_value();
  }
  return true;
}

}  // namespace pgresidue
