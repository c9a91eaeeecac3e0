#pragma once

// A run, in any state, as a file for people or for a CI system. These are pure, and whatever text
// the run holds stays text. `rerun` is the command that repeats the run, or empty.

#include <string>

#include "pgresidue/v1/run.pb.h"

namespace pgresidue::report {

// Valid against Jenkins' junit-10.xsd. It has a failure or an error unless the run passed.
std::string JunitReport(const v1::Run& run, const std::string& rerun);

// CommonMark that also reads as plain text. Only findings that fail the run come with repros.
std::string MarkdownReport(const v1::Run& run, const std::string& rerun);

// Plain text of 72 columns, with what the Markdown has. Its SQL and commands still run.
std::string TextReport(const v1::Run& run, const std::string& rerun);

// One page with everything, which loads nothing and has no script.
std::string HtmlReport(const v1::Run& run, const std::string& rerun);

}  // namespace pgresidue::report
