#pragma once

// What our own clusters are given for scenarios to use. A server that refuses one goes without the
// step kind of that name.

#include <string>
#include <string_view>
#include <vector>

namespace pgresidue {

struct Fixture {
  std::string_view kind;
  // They succeed again where they have run before.
  std::vector<std::string> statements;
};

inline const std::vector<Fixture>& AllFixtures() {
  static const auto* const fixtures = new std::vector<Fixture>{
      {"tablespace",
       {"SET allow_in_place_tablespaces = on", "DROP TABLESPACE IF EXISTS pgr_space",
        "CREATE TABLESPACE pgr_space LOCATION ''"}},
      {"under-role",
       {"DO $$BEGIN CREATE ROLE pgr_role IN ROLE CURRENT_USER; EXCEPTION WHEN duplicate_object "
        "THEN END$$"}},
      {"amcheck", {"CREATE EXTENSION IF NOT EXISTS amcheck"}},
      {"injected-error", {"CREATE EXTENSION IF NOT EXISTS injection_points"}},
  };
  return *fixtures;
}

}  // namespace pgresidue
