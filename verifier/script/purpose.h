#pragma once

// What a script's statements are for, as far as their first words tell. Pure.

#include <string_view>
#include <vector>

namespace pgresidue {

// The keys of ScriptEvidence.attempts under which a statement counts.
std::vector<std::string_view> PurposesOf(std::string_view sql);

// How the text asks for a global temporary table: "GLOBAL", or "/* GLOBAL */", which only pgtt
// understands. Empty if it does not.
std::string_view GlobalKeywordIn(std::string_view sql);

// Whether the text loads pgtt by itself.
bool LoadsPgtt(std::string_view sql);

}  // namespace pgresidue
