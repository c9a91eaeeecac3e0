#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "verifier/corpus/corpus.h"
#include "verifier/statements/catalog.h"

namespace pgresidue {

// One implementation of global temporary tables, and its answers to the choices of choices.h.
struct Dialect {
  struct Answer {
    std::string value;
    std::string sqlstate;  // Of a refusal.
  };

  bool native = false;
  std::map<std::string, Answer, std::less<>> answers;

  bool Is(std::string_view choice, std::string_view value) const {
    const auto found = answers.find(choice);
    return found != answers.end() && found->second.value == value;
  }
  bool Allows(std::string_view choice) const { return Is(choice, "allowed"); }
  // The table as a global one of this dialect.
  v1::Table Global(v1::Table table) const {
    table.set_scope(v1::Table::SCOPE_GLOBAL);
    if (table.on_commit() == v1::Table::ON_COMMIT_DROP) table.clear_on_commit();
    table.set_native(native);
    table.set_read_only_refused(answers.contains("write-in-read-only") &&
                                !Allows("write-in-read-only"));
    table.set_truncate_not_undone(answers.contains("truncate-rollback") &&
                                  !Is("truncate-rollback", "restores"));
    return table;
  }
};

// What scenarios may contain: the server's probed abilities, less what the user left out.
struct SearchSpace {
  std::set<std::string, std::less<>> kinds;
  // Those of them that are on in every scenario, and drawn more often.
  std::set<std::string, std::less<>> favoured;
  bool local_tables = true;
  // Empty if there are no global tables.
  std::vector<Dialect> dialects;
  Access access = Access::kShared;
  int max_tables = 5000;
  int max_connections = 3;
  // Settings that sessions change as they go, and the values that they draw from.
  std::map<std::string, std::vector<std::string>> varied_settings;
  // By kind, the number that its probe returned: the size of the empty relation that it makes.
  std::map<std::string, int64_t, std::less<>> new_bytes;
  // How much more than that a server may keep after a commit, having been seen not to let it grow.
  int64_t kept_bytes = 0;
  // The SQL of test suites and users; null if there is none.
  std::shared_ptr<const Corpus> corpus;
};

}  // namespace pgresidue
