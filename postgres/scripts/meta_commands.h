#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace pgresidue {

// The psql script with each line's meta-commands as `rewrite` gives them. It gets the text from the
// first backslash to the end of the line. What only looks like one, in data or quotes, stays.
std::string RewriteMetaCommands(std::string_view script,
                                const std::function<std::string(std::string)>& rewrite);

}  // namespace pgresidue
