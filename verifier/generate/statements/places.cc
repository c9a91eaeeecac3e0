// Where a statement runs. The builder puts any write or definition into these, up to two deep.

#include "verifier/generate/builder.h"
#include "verifier/generate/statements/triggers.h"

namespace pgresidue {
namespace {

v1::Place Around(std::string_view before, std::string_view after) {
  v1::Place place;
  place.set_before(before);
  place.set_after(after);
  return place;
}

// Defines pg_temp.$0, which runs its argument after `first`.
std::string Runner(std::string_view clause = "", std::string_view first = "") {
  return absl::StrCat("CREATE FUNCTION pg_temp.$0(text) RETURNS void LANGUAGE plpgsql ", clause,
                      "AS $$e$$BEGIN ", first, "EXECUTE $$1; END$$e$$; ");
}

v1::Place InFunction() { return Around(Runner() + "SELECT pg_temp.$0(", ")"); }

v1::Place InProcedure() {
  return Around(
      "CREATE PROCEDURE pg_temp.$0(text) LANGUAGE plpgsql AS $$e$$BEGIN EXECUTE $$1; END$$e$$; "
      "CALL pg_temp.$0(",
      ")");
}

v1::Place InCursor() {
  return Around(Runner() + "DECLARE $0 NO SCROLL CURSOR FOR SELECT pg_temp.$0(",
                "); FETCH $0; CLOSE $0");
}

v1::Place InTrigger() {
  return Around(
      "CREATE TEMP TABLE $0 (sql text); CREATE FUNCTION pg_temp.$0() RETURNS trigger LANGUAGE "
      "plpgsql "
      "AS $$e$$BEGIN EXECUTE NEW.sql; RETURN NEW; END$$e$$; "
      "CREATE TRIGGER g AFTER INSERT ON $0 FOR EACH ROW EXECUTE PROCEDURE pg_temp.$0(); INSERT "
      "INTO $0 VALUES (",
      "); DROP TABLE $0");
}

// The triggers are gone before the commit, so no other session meets them.
v1::Place InEventTrigger() {
  return Around(
      "CREATE FUNCTION pg_temp.$0() RETURNS event_trigger LANGUAGE plpgsql AS $$e$$BEGIN IF tg_tag "
      "= 'COMMENT' THEN "
      "EXECUTE obj_description('pg_temp.$0()'::regprocedure, 'pg_proc'); END IF; END$$e$$; "
      "CREATE EVENT TRIGGER $0 ON ddl_command_end EXECUTE PROCEDURE pg_temp.$0(); "
      "CREATE EVENT TRIGGER $0_drop ON sql_drop EXECUTE PROCEDURE pg_temp.$0(); COMMENT ON "
      "FUNCTION pg_temp.$0() IS ",
      "; DROP EVENT TRIGGER $0, $0_drop");
}

v1::Place UnderRole() { return Around(Runner("SET role = pgr_role ") + "SELECT pg_temp.$0(", ")"); }

v1::Place UnderSearchPath() {
  return Around(Runner("SET search_path FROM CURRENT ",
                       "PERFORM set_config('search_path', current_setting('search_path') || ', "
                       "pg_temp', true); ") +
                    "SELECT pg_temp.$0(",
                ")");
}

// The timeout strikes somewhere within the statement. If it is too late, or the server is too old
// to start it in mid-message, the session cancels itself.
v1::Place Cancelled() {
  v1::Place place =
      Around(absl::StrCat("SET LOCAL statement_timeout = ", dice::OneOf({1, 1, 2}), "; "),
             "; SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(60)");
  place.set_sqlstate("57014");
  return place;
}

}  // namespace

std::vector<StepKind> PlaceSteps() {
  return {
      {.name = "in-function", .percent_on = 8, .place = InFunction},
      {.name = "in-procedure",
       .probe = "CREATE PROCEDURE pg_temp.pgr_p() LANGUAGE sql AS ''",
       .percent_on = 6,
       .place = InProcedure},
      {.name = "in-trigger", .probe = kTriggerProbe, .percent_on = 6, .place = InTrigger},
      // It comes before those that need a superuser, so that it is within them.
      {.name = "under-role",
       .probe = "SET LOCAL ROLE pgr_role",
       .percent_on = 6,
       .refusal = "22023",
       .optional = true,
       .place = UnderRole},
      {.name = "in-event-trigger",
       .probe =
           "CREATE FUNCTION pg_temp.pgr_f() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END'; "
           "CREATE EVENT TRIGGER pgr_e ON sql_drop EXECUTE PROCEDURE pg_temp.pgr_f()",
       .percent_on = 6,
       .place = InEventTrigger},
      {.name = "under-search-path", .percent_on = 6, .place = UnderSearchPath},
      // Within a function, stock fails an assertion at the FETCH. So it comes after those.
      {.name = "in-cursor", .percent_on = 6, .place = InCursor},
      // It comes last, since nothing can enclose a failure.
      {.name = "cancel-within",
       .probe = "SELECT pg_cancel_backend(0) LIMIT 0",
       .percent_on = 8,
       .sets = "statement_timeout",
       .place = Cancelled},
  };
}

}  // namespace pgresidue
