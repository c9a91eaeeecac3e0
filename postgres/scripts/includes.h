#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace pgresidue {

// The psql script with other commands in place of its \i and \ir. `replace` gets the file that one
// names, from `folder` or from the script's own, and gives nothing to leave it as it is.
std::string ReplaceIncludes(
    std::string_view text, const std::filesystem::path& script, const std::filesystem::path& folder,
    const std::function<std::optional<std::string>(const std::filesystem::path&)>& replace);

}  // namespace pgresidue
