#include "verifier/probe/kept_storage.h"

#include "absl/strings/substitute.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {
namespace {

// How far each relation of two tables is above its size when new.
constexpr std::string_view kExcess =
    "SELECT max(pg_relation_size(oid) - CASE relkind WHEN 'i' THEN "
    "current_setting('block_size')::int "
    "ELSE 0 END) FROM pg_class WHERE oid >= 'pgr_t1'::regclass AND relkind IN ('r', 't', 'i') AND "
    "replace(relnamespace::regnamespace::text, '_toast', '') = "
    "pg_my_temp_schema()::regnamespace::text";

// The excess after each of `rounds` rounds of commits, from one row to many pages.
absl::StatusOr<std::vector<int64_t>> Excesses(Prober& prober, bool has_keys, int rounds) {
  v1::Table table;
  table.set_name("pgr_t1");
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  std::vector<v1::Step> steps = {MakeStep({plain::CreateTable(table)})};
  table.set_name("pgr_t2");
  table.set_key(has_keys);
  table.set_toast(true);
  steps.push_back(MakeStep({plain::CreateTable(table)}));
  for (int round = 0, first = 1; round < rounds; ++round) {
    for (const int rows : {1, 400, 1600}) {
      steps.push_back(MakeStep({MakePart(
          "insert",
          absl::Substitute(
              "INSERT INTO pgr_t1 SELECT generate_series($0, $1); INSERT INTO pgr_t2 SELECT g, "
              "CASE WHEN g % 200 = 1 THEN (7::numeric ^ 4000)::text END FROM generate_series($0, "
              "$1) g",
              first, first + rows - 1))}));
      steps.push_back(MakeStep({MakePart("measure", std::string(kExcess))}));
      first += rows;
    }
  }
  ASSIGN_OR_RETURN(const Answer answer, prober.Ask(steps));
  std::vector<int64_t> excesses(rounds);
  // The search meets whatever went wrong here again, and examines it there.
  for (size_t step = 3; answer.violations.empty() && step < answer.history.steps.size();
       step += 2) {
    int64_t& most = excesses[(step - 2) / 6];
    most = std::max(most, answer.history.steps[step].values.at(0).at(0));
  }
  return excesses;
}

}  // namespace

absl::StatusOr<int64_t> ProbeKeptStorage(Prober& prober, bool has_keys) {
  ASSIGN_OR_RETURN(std::vector<int64_t> excesses, Excesses(prober, has_keys, 1));
  if (excesses[0] == 0) return 0;
  constexpr int kRounds = 12;
  ASSIGN_OR_RETURN(excesses, Excesses(prober, has_keys, kRounds));
  const int64_t early = *std::max_element(excesses.begin(), excesses.begin() + kRounds / 3);
  return std::ranges::max(excesses) > early ? 0 : early;
}

}  // namespace pgresidue
