#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

class Builder;

// One kind of SQL that scenarios contain. Its name is what `--skip`, the counts and fingerprints
// use, so it never changes. A kind with neither function is a shape or variant that other kinds ask
// about with Builder::On().
struct StepKind {
  std::string_view name;
  // SQL that succeeds where the server can do this; empty if every server can. It runs in a
  // transaction that is rolled back, beside an empty table pgr_probe (id int, note text).
  std::string_view probe;
  // How often it is drawn, against the others that are on.
  int weight = 0;
  // In what percentage of scenarios it is on.
  int percent_on = 30;
  // Appends steps to the scenario; it may append none.
  void (*append)(Builder& builder) = nullptr;
  // Or: gives a statement that writes to `table`, after appending any steps that set it up. The
  // caller chooses the context: by itself, in a DO block, in a pipeline.
  std::optional<v1::Part> (*write)(Builder& builder, const v1::Table& table) = nullptr;
  // Whether that statement works only as a query string of its own.
  bool stands_alone = false;
  // A setting that it changes. The kind is ruled out if the user has fixed that setting.
  std::string_view sets;
  // Whether it only arranges SQL of other kinds, so that no step bears its name.
  bool arranges = false;
  // A SQLSTATE with which servers refuse its probe, beside those that always mean a refusal.
  std::string_view refusal;
  // Whether only some builds have it, so that nothing is lost where it is refused.
  bool optional = false;
  // Or, in place of `append` and `write`: gives a place for steps of other kinds to run in. $0 in
  // its SQL is an unused name.
  v1::Place (*place)() = nullptr;
  // Lets a kind that arranges others choose among them. All kinds of a file have the same.
  enum class Role : uint8_t { kOther, kDefinition, kControl } role = Role::kOther;
};

const std::vector<StepKind>& AllStepKinds();

// The kinds that a step has, with repeats: those of its parts, of its form, and of the tables that
// it creates.
std::vector<std::string_view> KindsOf(const v1::Step& step);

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
  v1::Table Global(v1::Table table) const;
};

// What scenarios may contain: the server's probed abilities, less what the user left out.
struct SearchSpace {
  std::set<std::string, std::less<>> kinds;
  // Those of them that are on in every scenario, and drawn more often.
  std::set<std::string, std::less<>> favoured;
  bool local_tables = true;
  // Empty if there are no global tables.
  std::vector<Dialect> dialects;
  // Whether sessions may be terminated.
  bool private_server = false;
  int max_tables = 5000;
  int max_connections = 3;
  // Settings that sessions change as they go, and the values that they draw from.
  std::map<std::string, std::vector<std::string>> varied_settings;
  // By kind, the number that its probe returned: the size of the empty relation that it makes.
  std::map<std::string, int64_t, std::less<>> new_bytes;
};

}  // namespace pgresidue
