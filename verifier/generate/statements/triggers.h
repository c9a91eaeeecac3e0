#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "verifier/generate/builder.h"

namespace pgresidue {

inline constexpr std::string_view kTriggerProbe =
    "CREATE FUNCTION pg_temp.pgr_f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';"
    "CREATE TRIGGER g AFTER INSERT ON pgr_probe FOR EACH ROW EXECUTE PROCEDURE pg_temp.pgr_f();"
    "INSERT INTO pgr_probe VALUES (1)";

// A row trigger on some other table that fires only for the insert that InsertFiring() gives, so
// that it changes the effects of no other step.
struct TriggerPlan {
  std::string_view kind;
  // "BEFORE", "AFTER", or "DEFERRED" for a constraint trigger that runs at commit.
  std::string_view timing;
  // PL/pgSQL statements.
  std::string body;
  // The table that the body writes to, if any.
  std::string target;
};

struct Firing {
  v1::Part insert;
  // NEW.id + 1, an unused tag for the body to write.
  int spare_tag = 0;
};

// Appends the trigger unless the session has one, and returns the insert that fires it. The caller
// adds the body's effects.
std::optional<Firing> InsertFiring(Builder& builder, const TriggerPlan& plan);

// The same for a body that inserts one row into `table`, with its effect.
std::optional<v1::Part> WriteByTrigger(Builder& builder, const v1::Table& table,
                                       std::string_view kind, std::string_view timing);

}  // namespace pgresidue
