#pragma once

#include "verifier/check/check.h"

namespace pgresidue {

// For Finding.site, from the violation and the finding's backtrace and features. Errors that damage
// of any origin can cause, such as a duplicate key or an unreadable page, name no site.
std::string SiteOf(const Violation& violation, const v1::Finding& finding);

}  // namespace pgresidue
