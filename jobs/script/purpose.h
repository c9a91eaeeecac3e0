#pragma once

// What a script's statements are for, as far as their first words tell. Pure.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pgresidue {

// The keys of ScriptEvidence.attempts under which a statement counts.
std::vector<std::string_view> PurposesOf(std::string_view sql);

// How the text asks for a global temporary table: "GLOBAL", or "/* GLOBAL */", which only an
// extension understands. Empty if it does not.
std::string_view GlobalKeywordIn(std::string_view sql);

// Whether the temporary table of this name is ON COMMIT DELETE ROWS. Nothing if the text does not
// create it, or does so in both ways.
std::optional<bool> DeletesRowsIn(std::string_view sql, const std::string& table);

// Whether the text loads the extension by itself.
bool Loads(std::string_view sql, const std::string& extension);

}  // namespace pgresidue
