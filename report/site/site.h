#pragma once

// The service's pages. These are pure, and whatever text a run or a request holds stays text.

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

// The parameters of a page's address, in order.
using Query = std::multimap<std::string, std::string>;

// The value of a parameter; empty if it is absent.
std::string ParameterOf(const Query& query, const std::string& name);

// In these, runs are newest first, and `next` is the token of the next page or is empty.

// A grid of targets against nights, or with by=commits against commits, below the `open` runs.
std::string FrontPage(const std::vector<v1::Run>& open, const std::vector<v1::Run>& ended,
                      const Query& query, const std::string& next);
std::string RunListPage(const std::vector<v1::Run>& runs, const Query& query,
                        const std::string& next);
std::string FindingListPage(const std::vector<v1::FindingRecord>& records, const Query& query,
                            const std::string& next);
// The history of the benchmark's cell that the query names.
std::string CellPage(const std::vector<v1::Run>& runs, const Query& query, const std::string& next);

// The cells that these runs measured.
std::string BenchmarkListPage(const std::vector<v1::Run>& runs, const Query& query,
                              const std::string& next);

std::string RunPage(const v1::Run& run);
// `marked` is the run's artifact "changes.txt".
std::string ChangesPage(const v1::Run& run, std::string_view marked);
// `is_stored` says whether a run of that name can still be shown.
std::string FindingPage(const v1::FindingRecord& record,
                        const std::function<bool(const std::string&)>& is_stored);
std::string ErrorPage(std::string_view title, std::string_view message);

// An SVG image. It has the verdict of the newest run that speaks for its target, but says "fail"
// while a finding that failed a run is open on that target, and "fixed" once all of the run's are
// fixed.
std::string Badge(const std::vector<v1::Run>& runs, const std::vector<v1::FindingRecord>& findings);

// Served at /style.css.
std::string SiteStyle();

}  // namespace pgresidue::report
