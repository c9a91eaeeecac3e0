#pragma once

// The parts of the HTML report that the service's pages share.

#include <string_view>

#include "pgresidue/v1/run.pb.h"
#include "report/documents/markup.h"

namespace pgresidue::report {

std::string_view ReportStyle();

// Each is a <main>. With `linked`, a finding's heading leads to its page.
Element RunElement(const v1::Run& run, const std::string& rerun, bool linked);
Element FindingElement(const v1::Finding& finding);

}  // namespace pgresidue::report
