#pragma once

// What the service's pages have in common.

#include "report/documents/markup.h"
#include "report/site/site.h"

namespace pgresidue::report {

// A whole document. With `live`, the browser loads it again every few seconds.
std::string Frame(std::string_view title, const std::vector<Element>& parts, bool live = false);

// Leaves out the parameters that are empty.
std::string Address(std::string_view path, const Query& query);
Element Link(const std::string& address, std::string_view text);

// The run's outcome in its colour, leading to its page.
Element OutcomeLink(const v1::Run& run, std::string_view text = "");

Element ProgressBar(const v1::Progress& progress);

// A table that scrolls sideways on a narrow screen.
Element TableOf(const std::vector<std::string>& headings,
                const std::vector<std::vector<Element>>& rows);
Element Words(std::string_view text);

// Leads to the next page, if there is one.
Element Pager(std::string_view path, Query query, const std::string& next);

// "2026-01-31 14:05", in UTC.
std::string UtcTime(const google::protobuf::Timestamp& time);

// Whether it has ended, is whole, and tells of its target's health.
bool SpeaksForItsTarget(const v1::Run& run);

}  // namespace pgresidue::report
