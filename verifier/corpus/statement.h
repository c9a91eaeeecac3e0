#pragma once

// One statement of SQL that we did not write, made ready for scenarios.

#include <optional>
#include <set>
#include <string>

#include "pgresidue/v1/scenario.pb.h"
#include "postgres/sql/script.h"

namespace pgresidue {

// The comment that marks a table whose action is DELETE ROWS, whatever it is renamed to.
inline constexpr std::string_view kEmptiedMark = "emptied at commit";

// A CREATE TABLE, in the pieces around its ON COMMIT clause.
struct TableCreation {
  std::string name;  // As it is written.
  std::string before;
  std::string after;
  // The action that the statement names, which it keeps.
  std::optional<v1::Table::OnCommit> action;
  // Whether it says GLOBAL, which it keeps where there are such tables.
  bool global = false;

  std::string Temporary(v1::Table::OnCommit drawn, bool as_global) const;
};

struct CorpusStatement {
  v1::Part part;
  std::optional<TableCreation> table;
  std::optional<v1::Control> control;
  bool needs_no_block = false;
  // The object that it creates, alters or fills, and all the names that it has.
  std::string subject;
  std::set<std::string> names;
};

// Nothing if it must not run: it reaches beyond its database, could rightly crash or stall the
// server, or needs psql. Unless `keeps_unsteady`, also if it stores what differs from run to run.
std::optional<CorpusStatement> ReadStatement(const ScriptItem& item, std::string_view file,
                                             bool keeps_unsteady);

// Raises kNotEmptySqlstate if a marked table has a row.
v1::Part CheckEmptiedTables();

}  // namespace pgresidue
