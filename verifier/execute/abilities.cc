#include "verifier/execute/abilities.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "verifier/execute/attached.h"
#include "verifier/postgres/psql.h"

namespace pgresidue {
namespace {

// The bloom gate's settings, with values that cross its threshold and saturate its filter.
const std::map<std::string, std::vector<std::string>>& GateSettings() {
  static const auto* const settings = new std::map<std::string, std::vector<std::string>>{
      {"on_commit_filter", {"on", "on", "off"}},
      {"on_commit_filter_hashes", {"1", "2", "3", "10"}},
      {"on_commit_filter_size", {"8", "16", "128", "1kB", "64kB", "1MB"}},
      {"on_commit_filter_threshold", {"0", "1", "2", "3", "5", "10"}},
  };
  return *settings;
}

class Prober {
 public:
  Prober(Site& site, const v1::Subject& subject, const v1::Verification& options)
      : site_(site), subject_(subject), options_(options) {}

  absl::StatusOr<Abilities> Run(int jobs) {
    if (!site_.server().is_private()) {
      RETURN_IF_ERROR(FitToServer(site_, jobs, found_.repertoire, found_.evidence));
    }
    ASSIGN_OR_RETURN(const Reply basics, Try("SELECT 1"));
    RETURN_IF_ERROR(Require(basics, "creating a temporary table"));
    RETURN_IF_ERROR(ProbeStepKinds());
    RETURN_IF_ERROR(ProbeSettings());
    session_.reset();
    RETURN_IF_ERROR(ProbeTableKinds());
    found_.evidence.mutable_skipped()->CopyFrom(options_.skip());
    return std::move(found_);
  }

 private:
  // Runs `sql` beside an empty table, and never commits. What crashes the server counts as an
  // ability, so that the search will meet the crash and report it.
  absl::StatusOr<Reply> Try(std::string_view sql) {
    if (session_ == nullptr) {
      ASSIGN_OR_RETURN(session_, site_.Connect(/*global_tables=*/false));
    }
    Reply reply = session_->Query(site_.ToServerNames(
        absl::StrCat("BEGIN; CREATE TEMP TABLE pgr_probe (id int, note text); ", sql)));
    if (reply.end == Outcome::End::kAnswered && session_->Query("ROLLBACK").ok()) {
      reply.message = site_.FromServerNames(reply.message);
      return reply;
    }
    if (site_.gentle())
      return absl::UnavailableError("the server failed while it was probed: " + reply.message);
    session_.reset();
    RETURN_IF_ERROR(site_.Recover());
    return Reply{};
  }

  bool IsFixed(std::string_view setting) const {
    const auto has_name = [&](const v1::Setting& each) {
      return absl::EqualsIgnoreCase(each.name(), setting);
    };
    return absl::c_any_of(subject_.target_settings(), has_name) ||
           absl::c_any_of(subject_.shared_settings(), has_name);
  }

  absl::Status ProbeStepKinds() {
    std::map<std::string_view, Reply> replies = {{"", Reply{}}};
    for (const StepKind& kind : AllStepKinds()) {
      const std::string name(kind.name);
      if (!replies.contains(kind.probe)) {
        ASSIGN_OR_RETURN(replies[kind.probe], Try(kind.probe));
      }
      const Reply& reply = replies[kind.probe];
      if (int64_t bytes = 0; !reply.rows.empty() && absl::SimpleAtoi(reply.rows.back(), &bytes)) {
        found_.repertoire.new_bytes[name] = bytes;
      }
      if (absl::c_linear_search(options_.skip(), name) || IsFixed(kind.sets)) continue;
      if (reply.ok()) {
        found_.repertoire.kinds.insert(name);
      } else if (name != "gate-trace") {  // It is evidence about one patch, not a check.
        (*found_.evidence.mutable_ruled_out())[name] =
            absl::StrCat(reply.sqlstate == "42501" ? "the role's rights: " : "", reply.message);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Reply> TrySetting(const std::string& name, const std::string& value) {
    return Try(absl::Substitute("SELECT current_setting($0); SELECT set_config($0, $1, true)",
                                SqlLiteral(name), SqlLiteral(value)));
  }

  absl::Status ProbeSettings() {
    auto& varied = found_.repertoire.varied_settings;
    for (const auto& [name, values] : GateSettings()) {
      if (IsFixed(name)) continue;
      for (const std::string& value : values) {
        ASSIGN_OR_RETURN(const Reply reply, TrySetting(name, value));
        if (reply.sqlstate == "42704") break;
        if (reply.ok()) varied[name].push_back(value);
      }
    }
    for (const v1::VariedSetting& setting : options_.vary()) {
      for (const std::string& value : setting.values()) {
        ASSIGN_OR_RETURN(const Reply reply, TrySetting(setting.name(), value));
        if (reply.ok()) continue;
        return absl::InvalidArgumentError(
            absl::Substitute("--vary $0: a session of the target cannot set it to '$1': $2",
                             setting.name(), value, reply.message));
      }
      varied[setting.name()].assign(setting.values().begin(), setting.values().end());
    }
    return absl::OkStatus();
  }

  // Why there are no global tables, or nothing if there are. They are global if a second
  // connection has the definition; stock PostgreSQL accepts the keyword and makes a local table.
  absl::StatusOr<std::string> WhyNoGlobalTables() {
    v1::Table table;
    table.set_name("pgr_probe_global");
    const auto run = [&](std::string_view sql) -> Reply {
      const auto session = site_.Connect(/*global_tables=*/true);
      if (!session.ok())
        return {.sqlstate = "08000", .message = std::string(session.status().message())};
      Reply reply = (*session)->Query(site_.ToServerNames(absl::Substitute(sql, table.name())));
      (*session)->Query("DISCARD TEMP");
      return reply;
    };
    const Reply created = run("CREATE GLOBAL TEMPORARY TABLE $0 (id int) ON COMMIT PRESERVE ROWS");
    const Reply seen = created.ok() ? run("SELECT id FROM $0") : created;
    if (seen.end != Outcome::End::kAnswered) {
      RETURN_IF_ERROR(site_.Recover());
    }
    RETURN_IF_ERROR(site_.DropTables({table}));
    if (seen.ok()) return "";
    if (!created.ok() || seen.sqlstate != "42P01") return site_.FromServerNames(seen.message);
    if (!site_.has_pgtt()) return "the server has none: GLOBAL makes a local table";
    return "pgtt is installed but not active in our sessions; activate it with --session-sql "
           "\"LOAD 'pgtt'\", or have session_preload_libraries name it";
  }

  absl::Status ProbeTableKinds() {
    const auto named = [&](std::string_view kind) {
      return absl::c_linear_search(options_.table_kinds(), kind);
    };
    v1::Evidence& evidence = found_.evidence;
    auto& untested = *evidence.mutable_untested_table_kinds();
    const bool all = options_.table_kinds().empty();
    if (!all && !named("local")) untested["local"] = "not requested";
    if (!all && !named("global")) {
      untested["global"] = "not requested";
    } else if (absl::c_linear_search(options_.skip(), "global-table")) {
      untested["global"] = "skipped";
    } else {
      ASSIGN_OR_RETURN(const std::string reason, WhyNoGlobalTables());
      if (reason.empty()) evidence.set_global_tables(site_.has_pgtt() ? "pgtt" : "native");
      if (!reason.empty()) untested["global"] = reason;
      // Whoever installed pgtt depends on it, and would read a pass as covering it.
      if (!reason.empty() && (!all || site_.has_pgtt())) {
        evidence.set_shortfall("global temporary tables could not be tested: " + reason);
      }
    }
    found_.repertoire.local_tables = !untested.contains("local");
    found_.repertoire.global_tables = !untested.contains("global");
    for (const char* kind : {"local", "global"}) {
      if (!untested.contains(kind)) evidence.add_table_kinds(kind);
    }
    return absl::OkStatus();
  }

  Site& site_;
  const v1::Subject& subject_;
  const v1::Verification& options_;
  std::unique_ptr<Connection> session_;
  Abilities found_;
};

}  // namespace

absl::StatusOr<Abilities> ProbeAbilities(Site& site, const v1::Subject& subject,
                                         const v1::Verification& options, int jobs) {
  return Prober(site, subject, options).Run(jobs);
}

}  // namespace pgresidue
