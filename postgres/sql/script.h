#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "postgres/sql/tokens.h"

namespace pgresidue {

// A statement of a psql script, a meta-command, or a statement that a meta-command ends.
struct ScriptItem {
  // From its first token to its last, without the semicolon. Empty for a meta-command alone.
  std::string sql;
  // Those of `sql`. Empty if the scanner refuses it.
  SqlTokens tokens;
  // From the backslash to the end of its line, such as "\gset".
  std::string meta_command;
  // The lines after a COPY FROM STDIN, without the "\." that ends them.
  std::string copy_data;
  // Where it starts, from 1.
  int line = 0;
  // The bytes of the script from the end of the item before it to its own end, data included.
  std::size_t start = 0;
  std::size_t end = 0;
};

// Cuts a script where psql would. Variables are left as they are, and \if is not followed.
std::vector<ScriptItem> SplitScript(std::string_view script);

}  // namespace pgresidue
