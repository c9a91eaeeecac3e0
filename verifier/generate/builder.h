#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "verifier/generate/dice.h"
#include "verifier/generate/space.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {

// A scenario that is being generated. Step kinds propose steps, and the builder keeps those that
// the model finds valid, so a kind states its preconditions once, as effects.
class Builder {
 public:
  using Filter = std::function<bool(const v1::Table&)>;

  // An object that a kind set up for a table and can use again, such as a view.
  struct Helper {
    std::string name;
    std::string table;
    std::string detail;
  };

  // `kinds` are those that are on in this scenario. `dialect` is that of its global tables, or null
  // if it has none. It and `space` must outlive the builder.
  Builder(const SearchSpace& space, std::vector<const StepKind*> kinds, const Dialect* dialect);

  const v1::Scenario& scenario() const { return scenario_; }
  const SearchSpace& space() const { return space_; }
  const std::vector<const StepKind*>& kinds() const { return kinds_; }
  const Dialect* dialect() const { return dialect_; }
  // Whether the table is a local one, or a global one whose dialect allows this.
  bool Permits(std::string_view choice, const v1::Table& table) const;
  // Whether the session is idle, and so many more connections may be opened.
  bool HasRoom(int connections) const;
  // While this is on, appended steps are concurrent.
  void set_racing(bool racing) { racing_ = racing; }
  bool On(std::string_view kind) const;
  // How many times as often as usual this disturbance strikes. One kind is frequent in some
  // scenarios.
  int Intensity(const StepKind& kind) const { return &kind == frequent_ ? 12 : 1; }
  void set_frequent(const StepKind* kind) { frequent_ = kind; }
  // The share of new tables that keep their rows, if any may.
  void set_percent_kept(int percent) { percent_kept_ = percent; }
  // Makes these kinds come up soon: each is favoured until the scenario has it.
  void Want(std::set<std::string, std::less<>> kinds) { wanted_ = std::move(kinds); }
  bool Wants(std::string_view kind) const { return wanted_.contains(kind); }

  // Whether a kind that is on should vary this step: by chance, or because it is wanted.
  bool Draws(std::string_view kind, int percent) const {
    return On(kind) && (Wants(kind) || dice::Percent(percent));
  }

  // Steps go to the current connection.
  int connection() const { return connection_; }
  void SwitchTo(int connection) { connection_ = connection; }
  int NewConnection() { return ++last_connection_; }
  std::vector<int> OpenConnections() const;
  // In all sessions.
  int TablesCreated() const;
  const Model& model() const { return model_; }
  // Valid until the next step is appended.
  const Session& session() const { return model_.session(connection_); }
  const World& world() const { return session().now.world; }
  bool Idle() const { return session().state == Session::State::kIdle; }

  // Each returns false, and changes nothing, if the step is not valid or its kind is ruled out. A
  // write or a definition may be given places to run in, and any step a disturbance.
  bool Append(v1::Step step);
  bool Append(const v1::Part& part) { return Append(MakeStep({part})); }
  // The step as the model accepts it here: as it is, or else as one that may fail.
  std::optional<v1::Step> AsValid(v1::Step step) const;
  // Appends a group: all of the steps, each on the connection that it names, or none.
  bool AppendGroup(std::vector<v1::Step> steps);

  // Marks the last step as settled, if every session is idle and sound. Only for whoever draws the
  // kinds, since one kind's steps may have more under way than the model sees.
  void Settle();
  // Appends the steps that another scenario has between two settled ones: all of them, or none if
  // one is not valid here. A check loses the reads that are not. It draws nothing.
  bool Adopt(std::vector<v1::Step> steps);

  // Keeps the names and tags of another scenario's step from being given out.
  void Reserve(const v1::Step& step);

  // How often the kind's template has been used.
  int Uses(const StepKind& kind) { return uses_[&kind]; }
  void CountUse(const StepKind& kind) { ++uses_[&kind]; }

  // A name that nothing in the scenario has, such as pgr_t4.
  std::string NewName(std::string_view letter);
  // The first of `count` unused tags that `table` accepts.
  int NewTags(const v1::Table& table, int count = 1);
  // Unused tags for a new partition of `parent`; nothing if its own have run out.
  std::optional<v1::Range> NewBounds(const v1::Table& parent, bool partitioned);
  // A local table with a new name, and a shape and ON COMMIT action drawn from those that are on.
  v1::Table NewTable();

  // One of the global tables that were defined outside a group, or nothing.
  std::optional<v1::Table> PickDefinition() const;
  // A table of this session. A global table counts once the session has used it.
  std::optional<v1::Table> Pick(const Filter& filter) const;
  // Makes Pick() favour this table, so that several steps meet on it. Empty ends that.
  void Focus(std::string table, int percent = 70) {
    focus_ = std::move(table);
    focus_percent_ = percent;
  }
  const std::string& focus() const { return focus_; }
  // A table that can hold rows, most often a DELETE ROWS one.
  std::optional<v1::Table> PickTarget() const;
  // The tag of one of the table's own rows.
  std::optional<int> PickRow(const v1::Table& table) const;
  // A statement of any kind that writes to some table; `alone` allows those that cannot be
  // combined.
  std::optional<v1::Part> SomeWrite(bool alone);

  // Appends such a write, after a BEGIN if there is no block, so that the next step follows a write
  // in its transaction.
  bool AppendWriteInBlock();

  // The helpers of this kind that the session still has.
  std::vector<Helper> Helpers(std::string_view kind) const;
  // For when a step that the model cannot see into may have dropped them.
  void ForgetHelpers() { helpers_.clear(); }
  void Remember(std::string_view kind, Helper helper);
  // Most often an earlier helper for `table`, since a second use may take another path through the
  // server. Otherwise appends `create(name)`, which must define that name.
  std::optional<std::string> HelperFor(std::string_view kind, const v1::Table& table,
                                       const std::function<v1::Part(const std::string&)>& create);

  // The tables that this session has written since it last read them.
  const std::set<std::string>& unseen() { return unseen_[connection_]; }
  bool just_committed() const { return just_committed_; }

 private:
  // Tags below kFirstBound go to tables that accept any. Each partition has a block above it.
  static constexpr int kFirstBound = 1'000'000;
  static constexpr int kPartitionTags = 100'000;
  static constexpr int kPartitionsPerLevel = 8;

  void Keep(v1::Step step, const Expectation& expectation);
  bool Allowed(const v1::Step& step) const;
  void AddPlaces(v1::Step& step);
  void ReadBackWrites();
  // Applies the step to `model`, after making it one that may fail if it has to be.
  std::optional<Expectation> Apply(v1::Step& step, Model& model) const;

  const SearchSpace& space_;
  std::vector<const StepKind*> kinds_;
  const Dialect* dialect_;
  const StepKind* frequent_ = nullptr;
  int percent_kept_ = 25;
  bool racing_ = false;
  bool disturbing_ = false;
  v1::Scenario scenario_;
  Model model_;
  int connection_ = 0;
  int last_connection_ = 0;
  int last_name_ = 0;
  int last_group_ = 0;
  std::map<std::string, int> used_tags_;     // By partition or partitioned table; "" for the rest.
  std::map<std::string, v1::Range> bounds_;  // Of adopted partitions.
  std::multimap<std::string, Helper, std::less<>> helpers_;
  std::map<int, std::set<std::string>> unseen_;
  std::set<std::string, std::less<>> wanted_;
  std::vector<std::string> definitions_;
  std::map<const StepKind*, int> uses_;
  std::string focus_;
  int focus_percent_ = 0;
  bool just_committed_ = false;
};

// Draws one of the kinds that `eligible` accepts, by weight; null if there is none.
const StepKind* DrawKind(const Builder& builder,
                         const std::function<bool(const StepKind&)>& eligible);

// Draws one likewise, and lets it append its steps.
void AppendAny(Builder& builder, const std::function<bool(const StepKind&)>& eligible);

// Lets the kind append its steps; it may append none.
void AppendKind(Builder& builder, const StepKind& kind);

// The same, if it is on.
void AppendByName(Builder& builder, std::string_view name);

// The kinds that arrange statements in C++, in place of a template. Each file has a list of its
// own.
using Makers = std::map<std::string_view, void (*)(Builder&)>;

// In triggers.cc: an insert into another table, whose trigger of this kind writes to `table`.
std::optional<v1::Part> WriteByTrigger(Builder& builder, const v1::Table& table,
                                       std::string_view kind);

inline bool HoldsRows(const v1::Table& table) {
  return !table.partitioned() && table.scope() != v1::Table::SCOPE_CURSOR;
}

// A local table with rows of its own and no parent.
inline bool IsOrdinary(const v1::Table& table) {
  return IsLocal(table) && HoldsRows(table) && table.parent().empty() && !table.has_bounds();
}

}  // namespace pgresidue
