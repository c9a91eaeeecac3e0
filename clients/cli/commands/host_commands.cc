// The commands on the service itself: its cache, its tokens and its description.

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/commands/commands.h"
#include "pgresidue/v1/service.pb.h"
#include "report/format.h"

namespace pgresidue::cli {
namespace {

constexpr std::chrono::minutes kDiskTimeout(30);

std::string BuildTable(const google::protobuf::RepeatedPtrField<v1::Build>& builds,
                       std::string_view total_label) {
  std::vector<std::vector<std::string>> rows = {{"KIND", "SIZE", "LAST USED", "WHAT", "PATH"}};
  std::int64_t total = 0;
  for (const v1::Build& build : builds) {
    rows.push_back({build.kind(), report::Size(build.size_bytes()),
                    build.in_use() ? "in use" : report::LocalTime(build.last_use_time().seconds()),
                    build.title(), build.path()});
    total += build.size_bytes();
  }
  return absl::StrCat(builds.empty() ? "" : report::Table(rows), total_label, ": ",
                      report::Counted(builds.size(), "item"), ", ", report::Size(total), "\n");
}

}  // namespace

Exit ListCache(const Context& context) {
  ASSIGN_OR_RETURN(const auto list, context.client.Call<v1::ListBuildsResponse>(
                                        "ListBuilds", v1::ListBuildsRequest(), kDiskTimeout));
  RETURN_IF_ERROR(context.output.Report(BuildTable(list.builds(), "In all"), list));
  return 0;
}

Exit PruneCache(const Context& context) {
  const Arguments& arguments = context.arguments;
  RETURN_IF_ERROR(arguments.AtMostOne({"all", "unused-for"}));
  ASSIGN_OR_RETURN(const double seconds,
                   arguments.Or("unused-for", arguments.IsOn("all") ? "0" : "30d").Seconds());
  v1::PruneBuildsRequest request;
  request.set_unused_seconds(seconds);
  request.set_validate_only(arguments.IsOn("dry-run"));
  ASSIGN_OR_RETURN(const auto pruned, context.client.Call<v1::PruneBuildsResponse>(
                                          "PruneBuilds", request, kDiskTimeout));
  if (pruned.removed().empty() && seconds > 0) {
    Say("nothing has been unused for " + report::TimeSpan(seconds) +
        "; see --unused-for and --all");
  }
  RETURN_IF_ERROR(context.output.Report(
      BuildTable(pruned.removed(), request.validate_only() ? "Would remove" : "Removed"), pruned));
  return 0;
}

Exit CreateToken(const Context& context) {
  const Value word = context.arguments.Or("role", "reader");
  v1::Role role = v1::ROLE_UNSPECIFIED;
  if (!v1::Role_Parse("ROLE_" + absl::AsciiStrToUpper(word.text), &role)) {
    return word.Error("it must be reader, runner or admin");
  }
  v1::CreateTokenRequest request;
  request.mutable_token()->set_name(context.arguments.operands[0]);
  request.mutable_token()->set_role(role);
  ASSIGN_OR_RETURN(const auto token, context.client.Call<v1::Token>("CreateToken", request));
  RETURN_IF_ERROR(context.output.Report(token.secret() + "\n", token));
  return 0;
}

Exit ListTokens(const Context& context) {
  ASSIGN_OR_RETURN(const auto list, context.client.Call<v1::ListTokensResponse>(
                                        "ListTokens", v1::ListTokensRequest()));
  std::vector<std::vector<std::string>> rows = {{"NAME", "ROLE", "CREATED"}};
  for (const v1::Token& token : list.tokens()) {
    rows.push_back({token.name(), report::EnumWord(v1::Role_Name(token.role())),
                    report::LocalTime(token.create_time().seconds())});
  }
  RETURN_IF_ERROR(context.output.Report(report::Table(rows), list));
  return 0;
}

Exit RevokeToken(const Context& context) {
  v1::DeleteTokenRequest request;
  request.set_name(context.arguments.operands[0]);
  ASSIGN_OR_RETURN(const auto done,
                   context.client.Call<google::protobuf::Empty>("DeleteToken", request));
  RETURN_IF_ERROR(context.output.Report(request.name() + " is revoked\n", done));
  return 0;
}

Exit ListFaults(const Context& context) {
  ASSIGN_OR_RETURN(const auto info, context.client.Call<v1::ServerInfo>(
                                        "GetServerInfo", v1::GetServerInfoRequest()));
  const std::vector<std::string>& named = context.arguments.operands;
  v1::FaultReport list;
  std::vector<std::vector<std::string>> rows = {{"FAULT", "NEEDS", "MISTAKE"}};
  for (const std::string& name : named) {
    if (std::ranges::count(info.seeded_faults(), name, &v1::SeededFault::name) > 0) continue;
    return absl::InvalidArgumentError("there is no fault '" + name + "'; see `faults --list`");
  }
  for (const v1::SeededFault& fault : info.seeded_faults()) {
    if (!named.empty() && std::ranges::count(named, fault.name()) == 0) continue;
    *list.add_faults()->mutable_fault() = fault;
    rows.push_back(
        {fault.name(), fault.needs().empty() ? "-" : fault.needs(), fault.description()});
  }
  RETURN_IF_ERROR(context.output.Report(report::Table(rows), list));
  return 0;
}

Exit ShowInfo(const Context& context) {
  ASSIGN_OR_RETURN(const auto info, context.client.Call<v1::ServerInfo>(
                                        "GetServerInfo", v1::GetServerInfoRequest()));
  const v1::Limits& limits = info.limits();
  const auto limit = [](auto value, auto format) {
    return value > 0 ? format(value) : std::string("no limit");
  };
  const std::string targets = absl::StrJoin(info.named_targets(), ", ");
  RETURN_IF_ERROR(context.output.Report(
      report::Table({{"Version", info.version()},
                     {"Your role", report::EnumWord(v1::Role_Name(info.role()))},
                     {"Named targets", targets.empty() ? "none" : targets},
                     {"Runs at once", limit(limits.concurrent_runs(), report::Grouped)},
                     {"Runs queued", limit(limits.queued_runs(), report::Grouped)},
                     {"A run's time", limit(limits.run_seconds(), report::TimeSpan)},
                     {"A run's memory", limit(limits.run_memory_bytes(), report::Size)},
                     {"A run's disk", limit(limits.run_disk_bytes(), report::Size)},
                     {"Runs are kept", limit(limits.retention_seconds(), report::TimeSpan)},
                     {"The store", limit(limits.store_bytes(), report::Size)},
                     {"A request", limit(limits.request_bytes(), report::Size)},
                     {"Watchers", limit(limits.watchers(), report::Grouped)},
                     {"A token's queue", limit(limits.token_queued_runs(), report::Grouped)},
                     {"A token's runs", limit(limits.token_store_bytes(), report::Size)},
                     {"A token's watchers", limit(limits.token_watchers(), report::Grouped)}}),
      info));
  return 0;
}

}  // namespace pgresidue::cli
