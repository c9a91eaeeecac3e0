#pragma once

#include <string>

namespace pgresidue::cli {

// Every command and flag as Markdown: the text of docs/flags.md.
std::string FlagsReference();

}  // namespace pgresidue::cli
