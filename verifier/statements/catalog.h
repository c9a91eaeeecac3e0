#pragma once

// The step kinds, as the .templates files of this folder define them. docs/templates.md gives their
// language.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// What we may do to a server. Each allows all that the ones before it do.
enum class Access : uint8_t {
  kShared,      // Others depend on it: nothing permanent but the definitions of global tables.
  kDisposable,  // It runs already, and its owner has said that it may be harmed.
  kPrivate,     // We started it.
};

struct TemplateLine {
  std::string verb;
  std::string text;
  std::string where;  // The file and line.
};
using TemplateLines = std::vector<TemplateLine>;

// One kind of SQL that scenarios contain. Its name is what `--skip`, the counts and fingerprints
// use, so it never changes. A kind without lines is made in C++, or is a trait that others ask for.
struct StepKind {
  // How its SQL enters a scenario.
  enum class Form : uint8_t { kSteps, kWrite, kPlace, kShape, kIndex, kDisturbance };
  // Lets a kind that arranges others choose among them.
  enum class Role : uint8_t { kOther, kDefinition, kControl };
  struct Case {
    int weight = 1;
    TemplateLines lines;
  };

  std::string name;
  std::string file;
  Form form = Form::kSteps;
  Role role = Role::kOther;
  Access access = Access::kShared;
  // How often it is drawn, against the others that are on, and in what share of scenarios it is on.
  int weight = 0;
  int percent_on = 30;
  // The most times that one scenario has it, for a kind that is slow; 0 is no limit.
  int most = 0;
  // The share of scenarios that end with it, whether or not it is on.
  int percent_ending = 0;
  // A setting that it changes. The kind is ruled out if the user has fixed that setting.
  std::string sets;
  // A SQLSTATE with which servers refuse its probe, beside those that always mean a refusal.
  std::string refusal;
  // The kinds without which it has nothing to work on.
  std::vector<std::string> builds_on;

  bool stands_alone = false;  // Its write works only as a query string of its own.
  bool arranges = false;      // It only arranges other kinds, so no step bears its name.
  bool optional = false;      // Only some builds have it, so nothing is lost where it is refused.
  bool twin = false;          // It does the same on the twin's tables.
  bool opaque = false;        // It works on opaque tables.
  bool replicated = false;    // It needs a standby and a subscriber.
  bool undisturbed = false;   // A rollback does not undo it, so it cannot be tried again.
  bool repeatable = false;    // Its statement may be sent again as it is.
  bool undone = false;        // Each case runs in a transaction or savepoint that is rolled back.
  bool every_case = false;    // Now and then, a new session runs all of its cases.
  bool before_use = false;    // A global table may get it between its definition and first use.
  bool disturbs = false;      // It counts as a disturbance. All of that form do.
  bool may_end_session = false;  // Of a disturbance whose error may be FATAL or a PANIC.
  bool no_smoke = false;         // It is slow, or only a reference judges it.
  bool unique = false;           // Of an index.
  bool unmeasured = false;       // Of an index whose size when new is not fixed.

  // The lines that describe it rather than run, such as `probe` and `element`.
  std::multimap<std::string, std::string, std::less<>> texts;
  // What runs: these, and then one of the cases.
  TemplateLines lines;
  std::vector<Case> cases;

  bool has_template() const { return !lines.empty() || !cases.empty(); }
  // The first such text, or nothing.
  std::string Text(std::string_view verb) const;
  // Whether it is a disturbance that may make its step fail.
  bool Fails() const;
};

struct Catalog {
  std::vector<StepKind> kinds;
  // What ${@NAME} draws from, and what `include` names.
  std::map<std::string, std::vector<std::string>, std::less<>> lists;
  std::map<std::string, TemplateLines, std::less<>> snippets;
  // Of the text of the files that are compiled in.
  std::string digest;
};

// Adds a file's definitions. INVALID_ARGUMENT with the line of a mistake.
absl::Status ParseTemplates(std::string_view file, std::string_view text, Catalog& catalog);

// Those that are compiled in, and the kinds of the profiles' traces.
const Catalog& BuiltInCatalog();
inline const std::vector<StepKind>& AllStepKinds() { return BuiltInCatalog().kinds; }
// Null if there is none.
const StepKind* FindKind(std::string_view name);

// SQL that succeeds where the server can do this kind; empty if every server can. It runs in a
// transaction that is rolled back, beside an empty table pgr_probe (id int, note text).
std::string ProbeOf(const StepKind& kind);

// The trait that a kind of that form adds to a table, and the statement that makes its index.
v1::Shape ShapeOf(const StepKind& kind);
std::string IndexSql(const StepKind& kind, std::string_view name, std::string_view table);

// Whether the scenario has a kind that needs them.
bool NeedsReplicas(const v1::Scenario& scenario);

// The kinds that a step has, with repeats: those of its parts, of its form, and of the tables that
// it creates.
std::vector<std::string_view> KindsOf(const v1::Step& step);

}  // namespace pgresidue
