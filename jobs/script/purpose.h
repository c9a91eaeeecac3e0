#pragma once

// What a script's statements are for, as far as their tokens tell. SQL within a quoted text, such
// as a function's body, counts too. Pure.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "postgres/sql/tokens.h"

namespace pgresidue {

// The keys of ScriptEvidence.attempts under which a statement counts.
std::vector<std::string_view> PurposesOf(std::string_view sql);

// How the script asks for a global temporary table: "GLOBAL", or "/* GLOBAL */", which only an
// extension understands. Empty if it does not.
std::string_view GlobalKeywordIn(std::string_view script);

// By name, whether the temporary tables that the script creates are ON COMMIT DELETE ROWS. One that
// it creates in both ways is left out.
using TableActions = std::map<std::string, bool>;
TableActions TableActionsIn(std::string_view script);

// Whether the script loads the extension by itself.
bool Loads(std::string_view script, const std::string& extension);

// What a string constant says; nothing for another token, or a spelling that is too rare.
std::optional<std::string> StringValue(const SqlToken& token);

}  // namespace pgresidue
