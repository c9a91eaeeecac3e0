#include "verifier/corpus/statement.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "verifier/model/prediction.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {
namespace {

// Each list is of words parted by spaces.
constexpr std::string_view kCommands =
    "select insert update delete merge with values table copy truncate explain analyze analyse "
    "vacuum cluster reindex lock declare fetch move close prepare execute deallocate do call set "
    "reset show discard refresh create alter drop";
// What belongs to the whole cluster, or would change how our own statements run.
constexpr std::string_view kForeignObjects =
    "role user group database tablespace system extension event subscription publication server "
    "foreign language owned default large access cast conversion transform session transaction "
    "authorization names client_encoding client_min_messages statement_timeout lock_timeout";
// These are sought anywhere in the text, since a function's body is one token.
constexpr std::string_view kHarmful =
    "pg_sleep pg_terminate pg_cancel pg_reload pg_switch pg_backup pg_promote pg_create_ pg_log "
    "pg_advisory pg_stat_reset lo_export lo_import allow_system_table_mods debug_discard_caches "
    "default_transaction_ _timeout spgist";
constexpr std::string_view kMechanism =
    "ctid xmin xmax cmin cmax relfilenode relfrozenxid relminmxid relpages reltuples relall _size( "
    "pg_relation_ pg_filenode pg_stat pg_locks pg_backend pg_current pg_xact txid_ pg_ls_ pg_read_ "
    "pg_settings current_setting current_database version( explain brin_summarize brin_desummarize "
    "gin_clean tablesample toast_chunk_id";
constexpr std::string_view kVolatile =
    "random now( 'now' 'today' clock_ current_time current_date localtime timeofday uuid lo_creat";

bool IsAmong(std::string_view word, std::string_view list) {
  return absl::c_linear_search(absl::StrSplit(list, ' '), word);
}

bool HasAny(std::string_view text, std::string_view list) {
  return absl::c_any_of(absl::StrSplit(list, ' '),
                        [&](std::string_view part) { return absl::StrContains(text, part); });
}

bool IsCatalog(const SqlTokens& tokens, size_t at) {
  const std::string& name = tokens[at].text;
  return tokens[at].kind == SqlToken::Kind::kName && !HasWords(tokens, at + 1, {"("}) &&
         (name == "information_schema" || (name.starts_with("pg_") && name != "pg_temp"));
}

std::optional<v1::Control> ControlOf(const SqlTokens& tokens) {
  static const std::map<std::string_view, v1::Control::Command> commands = {
      {"begin", v1::Control::COMMAND_BEGIN},         {"start", v1::Control::COMMAND_BEGIN},
      {"commit", v1::Control::COMMAND_COMMIT},       {"end", v1::Control::COMMAND_COMMIT},
      {"rollback", v1::Control::COMMAND_ROLLBACK},   {"abort", v1::Control::COMMAND_ROLLBACK},
      {"savepoint", v1::Control::COMMAND_SAVEPOINT}, {"release", v1::Control::COMMAND_RELEASE}};
  const auto found = commands.find(tokens[0].text);
  if (found == commands.end() || HasWords(tokens, 1, {"prepared"})) return std::nullopt;
  v1::Control control;
  control.set_command(FindWords(tokens, {"to"}) < tokens.size() ? v1::Control::COMMAND_ROLLBACK_TO
                                                                : found->second);
  if (control.command() >= v1::Control::COMMAND_SAVEPOINT) {
    std::string name = tokens.back().text;
    std::erase_if(name, [](char letter) { return !absl::ascii_isalnum(letter); });
    control.set_savepoint("s_" + name);
  }
  return control;
}

bool MayRun(const ScriptItem& item, const std::string& lower) {
  const SqlTokens& tokens = item.tokens;
  const std::string& command = tokens[0].text;
  if (!IsAmong(command, kCommands) && command != "(") return false;
  if (HasAny(lower, kHarmful) || HasWords(tokens, 0, {"prepare", "transaction"})) return false;
  if (FindWords(tokens, {"language"}) + 1 < tokens.size() &&
      IsAmong(tokens[FindWords(tokens, {"language"}) + 1].text, "c internal 'c' 'internal'")) {
    return false;
  }
  if (command == "copy" && std::min(FindWords(tokens, {"from", "stdin"}),
                                    FindWords(tokens, {"to", "stdout"})) == tokens.size()) {
    return false;
  }
  const bool reads = IsAmong(command, "select explain values table");
  const bool makes_rows = HasAny(lower, "generate_series repeat(");
  for (size_t at = 1; at < tokens.size(); ++at) {
    const SqlToken& token = tokens[at];
    const bool names_object = at <= (HasWords(tokens, 1, {"local"}) ? 2 : 1) &&
                              IsAmong(command, "create alter drop set reset reindex");
    double number = 0;
    if ((names_object && IsAmong(token.text, kForeignObjects)) || token.Is(";") || token.Is("\\") ||
        (token.Is(":") && at + 1 < tokens.size() &&
         tokens[at + 1].kind == SqlToken::Kind::kString) ||
        (!reads && IsCatalog(tokens, at) && token.text != "pg_catalog") ||
        (makes_rows && absl::SimpleAtod(token.text, &number) && number > 10'000)) {
      // A rule's actions and a routine's body have semicolons of their own.
      if (!token.Is(";") || command != "create") return false;
    }
  }
  return true;
}

std::optional<TableCreation> CreationOf(const ScriptItem& item) {
  const SqlTokens& tokens = item.tokens;
  const size_t table = FindWords(tokens, {"table"});
  const size_t start = table + (HasWords(tokens, table + 1, {"if", "not", "exists"}) ? 4 : 1);
  if (!tokens[0].Is("create") || start + 1 >= tokens.size()) return std::nullopt;
  for (size_t at = 1; at < table; ++at) {
    if (!IsAmong(tokens[at].text, "global local temp temporary unlogged")) return std::nullopt;
  }
  // A table in a schema of its own stays as it is.
  const bool qualified = tokens[start + 1].Is(".");
  if (qualified && (tokens[start].text != "pg_temp" || start + 2 >= tokens.size()))
    return std::nullopt;
  const SqlToken& name = tokens[start + (qualified ? 2 : 0)];
  TableCreation creation{.name = item.sql.substr(name.start, name.end - name.start),
                         .global = tokens[1].Is("global")};
  const size_t own = FindWords(tokens, {"on", "commit"});
  const size_t clause =
      std::min({own, FindWords(tokens, {"as"}), FindWords(tokens, {"tablespace"})});
  size_t rest = clause;
  if (clause == own && own + 2 < tokens.size()) {
    const bool drops = tokens[own + 2].Is("drop");
    creation.action = drops                          ? v1::Table::ON_COMMIT_DROP
                      : tokens[own + 2].Is("delete") ? v1::Table::ON_COMMIT_DELETE_ROWS
                                                     : v1::Table::ON_COMMIT_PRESERVE_ROWS;
    rest += drops ? 3 : 4;
  }
  if (tokens[clause - 1].end < name.end) return std::nullopt;
  creation.before = item.sql.substr(name.start, tokens[clause - 1].end - name.start);
  if (rest < tokens.size()) creation.after = " " + item.sql.substr(tokens[rest].start);
  return creation;
}

// The first name after the words that say what is done.
std::string SubjectOf(const SqlTokens& tokens) {
  if (!IsAmong(tokens[0].text, "create alter insert copy prepare")) return "";
  const bool on_table =
      absl::c_any_of(std::span(tokens).first(std::min<size_t>(tokens.size(), 4)),
                     [](const SqlToken& token) { return IsAmong(token.text, "index trigger"); });
  const size_t on = FindWords(tokens, {"on"});
  for (size_t at = on_table && on < tokens.size() ? on : 1; at < tokens.size(); ++at) {
    if (tokens[at].kind == SqlToken::Kind::kName && !HasWords(tokens, at + 1, {"."}))
      return tokens[at].text;
  }
  return "";
}

}  // namespace

std::string TableCreation::Temporary(v1::Table::OnCommit drawn, bool as_global) const {
  v1::Table table;
  table.set_on_commit(action.value_or(drawn));
  if (as_global && table.on_commit() != v1::Table::ON_COMMIT_DROP && (global || !action))
    table.set_scope(v1::Table::SCOPE_GLOBAL);
  std::string sql =
      absl::StrCat("CREATE ", table.scope() == v1::Table::SCOPE_GLOBAL ? "GLOBAL " : "",
                   "TEMP TABLE ", before, OnCommitClause(table), after);
  if (table.on_commit() == v1::Table::ON_COMMIT_DELETE_ROWS)
    absl::StrAppend(&sql, "; COMMENT ON TABLE ", name, " IS '", kEmptiedMark, "'");
  return sql;
}

std::optional<CorpusStatement> ReadStatement(const ScriptItem& item, std::string_view file,
                                             bool keeps_unsteady) {
  const SqlTokens& tokens = item.tokens;
  if (tokens.empty() || !item.meta_command.empty() || absl::StrContains(item.sql, kNamePrefix))
    return std::nullopt;
  CorpusStatement statement{.control = ControlOf(tokens)};
  if (statement.control) return statement;
  const std::string lower = absl::AsciiStrToLower(item.sql);
  if (!MayRun(item, lower)) return std::nullopt;

  v1::Part& part = statement.part = MakePart("", item.sql, {effect::MayWarn()});
  part.set_copy_data(item.copy_data);
  part.set_source(absl::StrCat(file, ":", item.line));
  part.set_comparison(FindWords(tokens, {"order", "by"}) < tokens.size()
                          ? v1::Part::COMPARISON_ORDER
                          : v1::Part::COMPARISON_ROWS);
  bool reads_catalogs = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].kind == SqlToken::Kind::kName) statement.names.insert(tokens[at].text);
    reads_catalogs |= IsCatalog(tokens, at);
  }
  // A patch may add to the catalogs, so only a look-up of some one object must stay as it was.
  const bool is_look_up = absl::c_any_of(tokens, [](const SqlToken& token) {
    return token.kind == SqlToken::Kind::kString && token.text.size() > 5;
  });
  const bool reads = IsAmong(tokens[0].text, "select explain values table show") &&
                     FindWords(tokens, {"into"}) == tokens.size();
  const bool shows_mechanism = HasAny(lower, kMechanism) || tokens[0].Is("show");
  if (tokens[0].Is("explain")) {
    part.set_comparison(v1::Part::COMPARISON_UNSPECIFIED);
    if (HasAny(lower, kVolatile) || HasAny(lower.substr(tokens[0].end), kMechanism))
      return std::nullopt;
  } else if (reads &&
             (shows_mechanism || HasAny(lower, kVolatile) || (reads_catalogs && !is_look_up))) {
    part.set_comparison(v1::Part::COMPARISON_NONE);
  } else if (shows_mechanism || (HasAny(lower, kVolatile) && !keeps_unsteady)) {
    return std::nullopt;
  }
  statement.table = CreationOf(item);
  statement.subject = SubjectOf(tokens);
  statement.needs_no_block = tokens[0].Is("vacuum") || HasWords(tokens, 0, {"discard", "all"}) ||
                             FindWords(tokens, {"concurrently"}) < tokens.size();
  return statement;
}

v1::Part CheckEmptiedTables() {
  v1::Part part =
      MakePart("select", absl::Substitute("DO $$d$$DECLARE t regclass; n int; BEGIN FOR t IN "
                                          "SELECT objoid FROM pg_description WHERE "
                                          "(objoid > 16383) AND description = '$0' LOOP EXECUTE "
                                          "'SELECT 1 FROM ONLY ' || t || ' LIMIT 1' INTO n; "
                                          "IF n = 1 THEN RAISE '% is not empty', t USING ERRCODE = "
                                          "'$1'; END IF; END LOOP; END$$d$$",
                                          kEmptiedMark, kNotEmptySqlstate));
  part.set_comparison(v1::Part::COMPARISON_NONE);
  return part;
}

}  // namespace pgresidue
