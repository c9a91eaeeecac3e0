#pragma once

// A commit within PL/pgSQL returns to no client, so the code itself is made to call a function that
// checks the session's tables. Pure.

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "jobs/script/purpose.h"

namespace pgresidue {

// Each call reports in notices that start with this. The next letter is an InnerCheck, and a
// table's name may follow it.
inline constexpr std::string_view kInnerCheckMark = "pgresidue-check-";
enum class InnerCheck : char { kDone = 'd', kImpossible = 'i', kKeptRows = 'k' };

// SQL that defines the function. It empties the tables that have kept rows, if they are `repaired`.
std::string DefineInnerCheck(const TableActions& actions, const std::set<std::string>& repaired);

// The body with a call after each COMMIT, on the same line. Nothing if it needs none or has them.
std::optional<std::string> WithInnerChecks(std::string_view body);

// The same for the body of a statement, if that is a DO.
std::optional<std::string> DoWithInnerChecks(std::string_view statement);

}  // namespace pgresidue
