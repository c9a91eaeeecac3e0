#include "postgres/scripts/adapt_dump.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "postgres/sql/script.h"

namespace pgresidue {
namespace {

constexpr char kOurs[] = "postgres";  // The superuser and the database of a private cluster.

bool Starts(const ScriptItem& item, std::initializer_list<std::string_view> words) {
  return HasWords(item.tokens, 0, words);
}

// The number of the token after these words; past the last if the statement lacks them.
size_t After(const ScriptItem& item, std::initializer_list<std::string_view> words) {
  return FindWords(item.tokens, words) + words.size();
}

bool Has(const ScriptItem& item, std::initializer_list<std::string_view> words) {
  return FindWords(item.tokens, words) < item.tokens.size();
}

std::string NameAt(const ScriptItem& item, size_t at) {
  return at < item.tokens.size() ? item.tokens[at].text : "";
}

bool IsPrivilege(const ScriptItem& item) {
  return Starts(item, {"grant"}) || Starts(item, {"revoke"}) ||
         Starts(item, {"alter", "default", "privileges"});
}

void AddRoles(const ScriptItem& item, std::set<std::string>& roles) {
  const auto add_list = [&](size_t at) {
    for (bool more = true; more && at < item.tokens.size(); at += 2) {
      const std::string& name = item.tokens[at].text;
      roles.insert(item.tokens[at].kind == SqlToken::Kind::kString
                       ? absl::StrReplaceAll(name.substr(1, name.size() - 2), {{"''", "'"}})
                       : name);
      more = HasWords(item.tokens, at + 1, {","});
    }
  };
  if (Starts(item, {"alter"})) add_list(After(item, {"owner", "to"}));
  if (Starts(item, {"create", "policy"})) add_list(After(item, {"to"}));
  if (Starts(item, {"create", "role"})) add_list(2);
  if (Starts(item, {"create", "user", "mapping", "for"})) add_list(4);
  if (Starts(item, {"set", "session", "authorization"})) add_list(3);
  if (!IsPrivilege(item)) return;
  for (const size_t at : {After(item, {"to"}), After(item, {"from"}), After(item, {"for", "role"})})
    add_list(at);
}

std::string CreateRoles(const std::set<std::string>& roles) {
  std::string sql;
  for (const std::string& role : roles) {
    if (role == "public" || role.starts_with("pg_")) continue;
    absl::StrAppend(
        &sql, "DO ",
        SqlLiteral(absl::StrCat("BEGIN CREATE ROLE \"", absl::StrReplaceAll(role, {{"\"", "\"\""}}),
                                "\"; EXCEPTION WHEN duplicate_object THEN END")),
        "; ");
  }
  return sql;
}

// The number of the token that names the database that a statement is about, or past the last.
size_t DatabaseToken(const ScriptItem& item) {
  if (Starts(item, {"alter", "database"})) return 2;
  if (Starts(item, {"alter", "role"})) return After(item, {"in", "database"});
  if (IsPrivilege(item) || Starts(item, {"comment"}) || Starts(item, {"security", "label"}))
    return After(item, {"on", "database"});
  return item.tokens.size();
}

bool IsAboutTablespace(const ScriptItem& item) {
  return HasWords(item.tokens, 1, {"tablespace"}) || Has(item, {"on", "tablespace"}) ||
         (Starts(item, {"set"}) && NameAt(item, 1) == "default_tablespace");
}

// Whether --clean writes it. Until an object is created, there is none to alter or replace.
bool Cleans(const ScriptItem& item, bool has_objects) {
  if (Starts(item, {"drop", "database"})) return true;
  return !has_objects &&
         (Starts(item, {"drop"}) || (Starts(item, {"alter"}) && Has(item, {"drop"})) ||
          Starts(item, {"create", "or", "replace", "view"}) ||
          (Starts(item, {"select"}) && NameAt(item, 3) == "lo_unlink"));
}

// Whether it makes or redefines what a new cluster has by now.
bool Repeats(const ScriptItem& item) {
  const std::string name = NameAt(item, 2);
  return Starts(item, {"create", "role"}) ||
         (Starts(item, {"alter", "role"}) && name == kOurs && HasWords(item.tokens, 3, {"with"})) ||
         (Starts(item, {"create", "database"}) && (name == kOurs || name == "template1")) ||
         (Starts(item, {"create", "schema"}) && name == "public");
}

// What takes the place of an item: nothing to keep it, and an empty text to leave it out.
std::optional<std::string> Replacement(const ScriptItem& item, bool has_objects) {
  if (item.meta_command.starts_with("\\restrict ") ||
      item.meta_command.starts_with("\\unrestrict ") ||
      (Starts(item, {"set"}) && NameAt(item, 1) == "transaction_timeout") ||
      IsAboutTablespace(item) || Cleans(item, has_objects) || Repeats(item)) {
    return "";
  }
  const auto first = [&](size_t count) {
    return item.sql.substr(0, item.tokens[count - 1].end) + ";";
  };
  if (Starts(item, {"create", "database"}) && item.tokens.size() > 2)
    return first(3).insert(item.tokens[2].end, " TEMPLATE template0");
  // Only the dumped cluster's first superuser could grant any role.
  if (Starts(item, {"grant"}) && Has(item, {"granted", "by"}))
    return first(FindWords(item.tokens, {"granted", "by"}));
  return std::nullopt;
}

// `text` ends on the line where the original ended, and starts where its statement did.
std::string InPlaceOf(std::string_view original, const ScriptItem& item, const std::string& text) {
  const size_t start = original.rfind(item.sql.empty() ? item.meta_command : item.sql);
  const auto lines = std::ranges::count(original.substr(start), '\n');
  return absl::StrCat(original.substr(0, start), text,
                      std::string(lines - std::ranges::count(text, '\n'), '\n'));
}

// One database's part of a dump.
struct Database {
  bool has_objects = false;
  // Its statements, as they are for the database "postgres".
  std::string script;
};

std::string ForOurDatabase(const ScriptItem& item, const std::string& text) {
  if (item.meta_command.starts_with("\\connect ")) return absl::StrCat("\n\\connect ", kOurs, "\n");
  if (Starts(item, {"create", "database"})) return "";
  const size_t at = DatabaseToken(item);
  if (at >= item.tokens.size()) return text;
  return absl::StrCat("\n", item.sql.substr(0, item.tokens[at].start), kOurs,
                      item.sql.substr(item.tokens[at].end), ";");
}

}  // namespace

std::string AdaptDump(std::string_view dump, bool keeps_databases) {
  std::set<std::string> roles;
  std::map<std::string, Database> databases;
  Database* database = &databases[kOurs];
  std::string script;
  for (const ScriptItem& item : SplitScript(dump)) {
    const bool creates_database = Starts(item, {"create", "database"});
    if (creates_database) database = &databases[NameAt(item, 2)];
    for (const char* name : {kOurs, "template1"}) {
      if (item.meta_command == absl::StrCat("\\connect ", name)) database = &databases[name];
    }
    AddRoles(item, roles);
    const std::string_view original = dump.substr(item.start, item.end - item.start);
    const std::optional<std::string> replacement = Replacement(item, database->has_objects);
    const std::string text =
        replacement ? InPlaceOf(original, item, *replacement) : std::string(original);
    script += text;
    database->script += ForOurDatabase(item, text);
    database->has_objects |= !replacement && Starts(item, {"create"});
  }
  databases.erase("template1");
  std::erase_if(databases, [](const auto& each) { return !each.second.has_objects; });
  if (databases.size() == 1 && !databases.contains(kOurs)) {
    if (!keeps_databases) script.clear();
    absl::StrAppend(&script, "\n\\connect ", kOurs, "\n", databases.begin()->second.script);
  }
  return CreateRoles(roles) + script + "\n";
}

}  // namespace pgresidue
