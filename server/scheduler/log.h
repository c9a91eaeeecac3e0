#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

namespace pgresidue {

// Turns the log on. A private service leaves it off, since standard error is its user's.
void EnableLog();

// Writes one line of JSON to standard error, with "time", "event" and the fields. Thread-safe.
void Log(std::string_view event,
         std::initializer_list<std::pair<std::string_view, std::string_view>> fields = {});

}  // namespace pgresidue
