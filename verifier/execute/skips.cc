#include "verifier/execute/skips.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace pgresidue {
namespace {

// Truncating a table rebuilds its index, which scans the heap, and any role can read the session's
// count of scans. The counts are reset only between query strings, so all goes in one.
absl::StatusOr<int> CountSkipped(Site& site, int tables) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> session,
                   site.Connect(/*global_tables=*/false));
  const std::string scans = absl::Substitute(
      "SELECT pg_stat_get_xact_numscans(('pgr_s' || i)::regclass) FROM generate_series(1, $0) i;",
      tables);
  RETURN_IF_ERROR(
      Require(session->Query(site.ToServerNames(absl::Substitute(
                  "DO $$$$BEGIN FOR i IN 1..$0 LOOP EXECUTE format('CREATE TEMP TABLE pgr_s%s "
                  "(id int PRIMARY KEY) ON COMMIT DELETE ROWS', i); END LOOP; END$$$$",
                  tables))),
              "creating tables"));
  const Reply counts = session->Query(site.ToServerNames(
      absl::StrCat("BEGIN;", scans, "INSERT INTO pgr_s1 VALUES (1); COMMIT;", scans)));
  session->Query("DISCARD TEMP");
  RETURN_IF_ERROR(Require(counts, "a commit"));
  if (std::ssize(counts.rows) != 2L * tables || counts.rows[0] == counts.rows[tables]) {
    return absl::UnavailableError("the scan counts did not show the written table's truncation");
  }
  int skipped = 0;
  for (int i = 1; i < tables; ++i) skipped += counts.rows[i] == counts.rows[tables + i] ? 1 : 0;
  return skipped;
}

}  // namespace

void ProbeSkips(Site& site, int max_tables, v1::Evidence& evidence) {
  // The second size is for gates with a high threshold.
  for (const int size : {24, 300}) {
    const int tables = std::min(size, max_tables);
    const absl::StatusOr<int> skipped = CountSkipped(site, tables);
    if (!skipped.ok()) {
      evidence.clear_skips();
      evidence.set_skips_method(skipped.status().message());
      return;
    }
    evidence.set_skips(*skipped > 0 ? v1::Evidence::SKIPS_SEEN : v1::Evidence::SKIPS_NOT_SEEN);
    evidence.set_skips_method(absl::Substitute(
        "by the server's scan counts, a commit that wrote 1 of $0 indexed tables left $1 of the "
        "others untruncated",
        tables, *skipped));
    if (*skipped > 0) return;
  }
}

}  // namespace pgresidue
