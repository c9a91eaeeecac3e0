#include "postgres/cluster/custom_settings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/text.h"
#include "base/tools.h"
#include "re2/re2.h"

namespace pgresidue {
namespace {

bool IsNamedAnywhere(const std::string& setting, const ClusterPlan& plan) {
  const RE2 whole_name(
      absl::StrCat(R"((?i)(?:^|[^\w.]))", RE2::QuoteMeta(setting), R"((?:$|[^\w.]))"), RE2::Latin1);
  const auto names = [&](std::string_view text) { return RE2::PartialMatch(text, whole_name); };
  if (names(plan.user_sql) ||
      std::ranges::any_of(plan.setup_scripts, names, &Settings::value_type::second)) {
    return true;
  }
  std::vector<std::filesystem::path> files = {plan.install.bin / "postgres"};
  std::ranges::move(ModulesOf(plan.install), std::back_inserter(files));
  std::ranges::move(ListFolder(plan.install.share / "extension"), std::back_inserter(files));
  return std::ranges::any_of(files,
                             [&](const auto& file) { return names(ReadFile(file).value_or("")); });
}

}  // namespace

absl::Status CheckCustomSettings(const ClusterPlan& plan, const Server& server) {
  for (const auto& [name, value] : plan.settings) {
    if (!absl::StrContains(name, '.')) continue;
    ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, server.Connect());
    const Reply defined = connection->Query("SELECT name FROM pg_settings WHERE lower(name) = " +
                                            SqlLiteral(absl::AsciiStrToLower(name)));
    if (!defined.rows.empty() || IsNamedAnywhere(name, plan)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("unrecognized configuration parameter \"", name,
                     "\": neither the server, its extensions nor your SQL has that name"));
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
