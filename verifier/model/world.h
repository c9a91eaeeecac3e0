#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

inline bool DeletesRows(const v1::Table& table) {
  return table.on_commit() == v1::Table::ON_COMMIT_DELETE_ROWS;
}
inline bool IsLocal(const v1::Table& table) { return table.scope() == v1::Table::SCOPE_LOCAL; }
inline bool IsGlobal(const v1::Table& table) { return table.scope() == v1::Table::SCOPE_GLOBAL; }
inline bool IsTemporary(const v1::Table& table) { return IsLocal(table) || IsGlobal(table); }
inline bool IsTyped(const v1::Table& table) {
  return std::ranges::any_of(table.shapes(), &v1::Shape::typed);
}

// The tables, rows and objects that one session sees: all that a rollback restores. A value.
// Methods that return bool return false, leaving the world unspecified, when PostgreSQL would
// refuse the change.
class World {
 public:
  struct Relation {
    std::shared_ptr<const v1::Table> table;
    std::vector<int> rows;  // Tags, in ascending order.
    bool known = true;      // If not, `rows` is empty and the table may have any.
  };

  const std::map<std::string, Relation>& relations() const { return relations_; }
  // Null if there is no such table.
  const v1::Table* Find(const std::string& name) const;
  bool Exists(const std::string& name) const;
  // Whether `name` is below `ancestor`, at any depth.
  bool Descends(const std::string& name, const std::string& ancestor) const;
  // Whether a foreign key references the table or a table above it.
  bool IsReferenced(const std::string& name) const;
  // The table must exist.
  std::vector<int> Rows(const std::string& name, bool descendants) const;

  // Whether Rows() is all that the table has.
  bool Knows(const std::string& name, bool descendants) const;

  bool CreateTable(const v1::Table& table);
  // Takes a table from a world without rows, with all that are related to it there.
  void Adopt(const World& definitions, const std::string& name);
  void CreateObject(const v1::Object& object);
  bool Link(const v1::Link& link);
  // Takes descendants and dependent objects with it.
  void Drop(const std::string& name);
  // Forgets all but the permanent tables.
  void Discard();
  bool Add(const v1::Rows& rows);
  bool Remove(const v1::Rows& rows);
  // Makes the rows of the table and its descendants unknown. Opaque tables may write to each other,
  // so they are forgotten together.
  void Forget(const std::string& name);
  // Keeps only what is so in `other` too. False if the two have different definitions.
  bool Merge(const World& other);

  // False if a commit would fail because a table that is not emptied references one that is.
  bool ForeignKeysAllowCommit() const;

 private:
  v1::Table& Edit(const std::string& name);

  std::map<std::string, Relation> relations_;
  std::map<std::string, std::vector<std::string>> objects_;  // To what each depends on.
  bool has_links_ = false;  // Spares scenarios with thousands of plain tables the searches.
};

}  // namespace pgresidue
