#pragma once

#include <string>
#include <string_view>

namespace pgresidue {

// A plain dump as a script that a new cluster can run, with each line at its number. Pure.
//
// It first creates the roles that the dump names. It leaves out the dumped machine's tablespaces
// and locales, the statements of --clean, and what only the newest releases understand. If the dump
// creates databases and only one has objects, those are put into the database "postgres":
// beside their own if it `keeps_databases`, and otherwise instead.
std::string AdaptDump(std::string_view dump, bool keeps_databases);

}  // namespace pgresidue
