#include "verifier/model/world.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace pgresidue {
namespace {

bool Contains(const v1::Range& range, int tag) {
  return tag >= range.first() && tag - range.first() < range.count();
}

bool MayDescend(const v1::Table& child, const v1::Table* parent) {
  if (parent == nullptr || !IsTemporary(child) || IsGlobal(*parent) != IsGlobal(child))
    return false;
  if (child.opaque() || parent->opaque()) return false;
  if (child.toast() && !parent->toast()) return false;
  if (!parent->partitioned()) return !child.partitioned() && !child.has_bounds();
  return IsTemporary(*parent) && child.has_bounds() && (parent->key() || !child.key());
}

bool MayReference(const v1::Table& table, const v1::Table* other) {
  return other != nullptr && other->key() && IsTemporary(table) && !IsTyped(table) &&
         table.scope() == other->scope() && !table.opaque() && !other->opaque();
}

}  // namespace

const v1::Table* World::Find(const std::string& name) const {
  const auto found = relations_.find(name);
  return found == relations_.end() ? nullptr : found->second.table.get();
}

bool World::Exists(const std::string& name) const {
  return relations_.contains(name) || objects_.contains(name);
}

bool World::Descends(const std::string& name, const std::string& ancestor) const {
  for (const v1::Table* table = Find(name); table != nullptr; table = Find(table->parent())) {
    if (table->parent() == ancestor) return true;
  }
  return false;
}

bool World::IsReferenced(const std::string& name) const {
  if (!has_links_) return false;
  for (const auto& [unused, relation] : relations_) {
    for (const std::string& other : relation.table->references()) {
      if (other == name || Descends(name, other)) return true;
    }
  }
  return false;
}

std::vector<int> World::Rows(const std::string& name, bool descendants) const {
  std::vector<int> rows = relations_.at(name).rows;
  if (!descendants || !has_links_) return rows;
  for (const auto& [other, relation] : relations_) {
    if (relation.table->parent().empty() || !Descends(other, name)) continue;
    rows.insert(rows.end(), relation.rows.begin(), relation.rows.end());
  }
  absl::c_sort(rows);
  return rows;
}

bool World::Knows(const std::string& name, bool descendants) const {
  if (!descendants || !has_links_) return relations_.at(name).known;
  return absl::c_none_of(relations_, [&](const auto& entry) {
    return !entry.second.known && (entry.first == name || Descends(entry.first, name));
  });
}

bool World::CreateTable(const v1::Table& table) {
  if (Exists(table.name()) || table.name().empty()) return false;
  if (!table.parent().empty() && !MayDescend(table, Find(table.parent()))) return false;
  if (!table.rows_of().empty() && Find(table.rows_of()) == nullptr) return false;
  Relation& relation = relations_[table.name()];
  relation.table = std::make_shared<v1::Table>(table);
  if (!table.rows_of().empty()) {
    relation.known = Knows(table.rows_of(), /*descendants=*/true);
    if (relation.known) relation.rows = Rows(table.rows_of(), /*descendants=*/true);
  }
  has_links_ |= !table.parent().empty() || !table.references().empty();
  return absl::c_all_of(table.references(),
                        [&](const std::string& other) { return MayReference(table, Find(other)); });
}

void World::Adopt(const World& definitions, const std::string& name) {
  const v1::Table* table = definitions.Find(name);
  if (table == nullptr || !relations_.emplace(name, definitions.relations_.at(name)).second) return;
  if (!definitions.has_links_) return;
  has_links_ = true;
  Adopt(definitions, table->parent());
  for (const std::string& other : table->references()) Adopt(definitions, other);
  for (const auto& [other, relation] : definitions.relations_) {
    if (relation.table->parent() == name ||
        absl::c_linear_search(relation.table->references(), name)) {
      Adopt(definitions, other);
    }
  }
}

void World::CreateObject(const v1::Object& object) {
  objects_[object.name()].assign(object.depends_on().begin(), object.depends_on().end());
}

v1::Table& World::Edit(const std::string& name) {
  std::shared_ptr<const v1::Table>& shared = relations_.at(name).table;
  const auto copy = std::make_shared<v1::Table>(*shared);
  shared = copy;
  return *copy;
}

bool World::Link(const v1::Link& link) {
  if (Find(link.table()) == nullptr) return false;
  has_links_ = true;
  v1::Table& table = Edit(link.table());
  if (link.foreign_key()) {
    const auto found = absl::c_find(*table.mutable_references(), link.other());
    if (link.remove() == (found == table.mutable_references()->end())) return false;
    if (link.remove()) {
      table.mutable_references()->erase(found);
      return true;
    }
    table.add_references(link.other());
    return MayReference(table, Find(link.other()));
  }
  if (table.parent() != (link.remove() ? link.other() : "")) return false;
  if (link.other() == link.table() || Descends(link.other(), link.table())) return false;
  table.set_parent(link.remove() ? "" : link.other());
  return link.remove() || MayDescend(table, Find(link.other()));
}

void World::Drop(const std::string& name) {
  relations_.erase(name);
  objects_.erase(name);
  std::vector<std::string> dependents;
  for (const auto& [object, needs] : objects_) {
    if (absl::c_linear_search(needs, name)) dependents.push_back(object);
  }
  if (has_links_) {
    for (const auto& [other, relation] : relations_) {
      if (relation.table->parent() == name) dependents.push_back(other);
      if (!absl::c_linear_search(relation.table->references(), name)) continue;
      auto& references = *Edit(other).mutable_references();
      references.erase(absl::c_find(references, name));
    }
  }
  for (const std::string& dependent : dependents) Drop(dependent);
}

void World::Discard() {
  objects_.clear();
  std::erase_if(relations_, [](const auto& entry) {
    return entry.second.table->scope() != v1::Table::SCOPE_PERMANENT;
  });
}

bool World::Add(const v1::Rows& rows) {
  const auto found = relations_.find(rows.table());
  if (found == relations_.end() || found->second.table->partitioned()) return false;
  std::vector<int>& tags = found->second.rows;
  for (int i = 0; found->second.known && i < rows.tags().count(); ++i) {
    const int tag = rows.tags().first() + i;
    const auto place = absl::c_lower_bound(tags, tag);
    if (place != tags.end() && *place == tag) return false;
    tags.insert(place, tag);
  }
  return true;
}

bool World::Remove(const v1::Rows& rows) {
  const auto found = relations_.find(rows.table());
  if (found == relations_.end()) return false;
  std::erase_if(found->second.rows,
                [&](int tag) { return !rows.has_tags() || Contains(rows.tags(), tag); });
  found->second.known |= !rows.has_tags();
  return true;
}

void World::Forget(const std::string& name) {
  const bool opaque = Find(name)->opaque();
  for (auto& [other, relation] : relations_) {
    if (other == name || (opaque ? relation.table->opaque() : has_links_ && Descends(other, name)))
      relation = {.table = relation.table, .known = false};
  }
}

bool World::Merge(const World& other) {
  size_t shared = 0;
  for (auto& [name, relation] : relations_) {
    const auto found = other.relations_.find(name);
    // A first use of the server's own global table changes no definition.
    const Relation unused{relation.table};
    if (found == other.relations_.end() && !relation.table->native()) return false;
    shared += found == other.relations_.end() ? 0 : 1;
    const Relation& theirs = found == other.relations_.end() ? unused : found->second;
    if (theirs.table != relation.table) return false;
    if (!theirs.known || theirs.rows != relation.rows)
      relation = {.table = relation.table, .known = false};
  }
  return shared == other.relations_.size() && objects_ == other.objects_;
}

bool World::ForeignKeysAllowCommit() const {
  if (!has_links_) return true;
  // Partitions share the foreign keys of the table above them, in both directions.
  const auto any_member = [&](const v1::Table& head, bool deletes_rows) {
    if (DeletesRows(head) == deletes_rows) return true;
    return head.partitioned() && absl::c_any_of(relations_, [&](const auto& entry) {
             return DeletesRows(*entry.second.table) == deletes_rows &&
                    Descends(entry.first, head.name());
           });
  };
  for (const auto& [unused, relation] : relations_) {
    for (const std::string& other : relation.table->references()) {
      if (any_member(*Find(other), true) && any_member(*relation.table, false)) return false;
    }
  }
  return true;
}

}  // namespace pgresidue
