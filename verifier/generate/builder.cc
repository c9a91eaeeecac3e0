#include "verifier/generate/builder.h"

#include "absl/algorithm/container.h"
#include "verifier/generate/disturb.h"
#include "verifier/generate/families.h"
#include "verifier/generate/indexes.h"
#include "verifier/generate/instantiate.h"
#include "verifier/model/loops.h"

namespace pgresidue {

Builder::Builder(const SearchSpace& space, std::vector<const StepKind*> kinds,
                 const Dialect* dialect)
    : space_(space), kinds_(std::move(kinds)), dialect_(dialect) {}

bool Builder::Permits(std::string_view choice, const v1::Table& table) const {
  // A server may refuse it while another session uses the table, which is a choice of its own.
  return IsLocal(table) || (IsGlobal(table) && dialect_->Allows(choice) &&
                            OpenConnections() == std::vector{connection_});
}

bool Builder::HasRoom(int connections) const {
  return Idle() && std::ssize(OpenConnections()) + connections <= space_.max_connections;
}

bool Builder::On(std::string_view kind) const {
  return absl::c_any_of(kinds_, [&](const StepKind* each) { return each->name == kind; });
}

std::vector<int> Builder::OpenConnections() const {
  std::vector<int> open;
  for (int connection = 0; connection <= last_connection_; ++connection) {
    if (model_.IsOpen(connection)) open.push_back(connection);
  }
  return open;
}

int Builder::TablesCreated() const {
  size_t tables = model_.globals().relations().size();
  for (const int connection : OpenConnections())
    tables += model_.session(connection).now.world.relations().size();
  return static_cast<int>(tables);
}

bool Builder::Allowed(const v1::Step& step) const {
  const auto fills_page = [](const v1::Effect& effect) {
    return effect.add().tags().count() > 100;
  };
  if (!step.parts().empty() && absl::c_any_of(step.parts(0).effects(), fills_page) &&
      MayHaveSpgist(*this))
    return false;
  return absl::c_all_of(KindsOf(step),
                        [&](std::string_view kind) { return space_.kinds.contains(kind); });
}

void Builder::AddPlaces(v1::Step& step) {
  // An extension's global tables have kinds of their own for such paths, one fingerprint each.
  if (racing_ || session().read_only || step.parts().empty() || !CanBeEnclosed(step) ||
      (dialect_ != nullptr && !dialect_->native)) {
    return;
  }
  const StepKind& own = *FindKind(step.parts(0).kind());
  if (own.form != StepKind::Form::kWrite && own.role != StepKind::Role::kDefinition) return;
  for (const StepKind* kind : kinds_) {
    if (kind->form == StepKind::Form::kPlace && step.places_size() < 2 && Draws(kind->name, 15))
      *step.add_places() = PlaceOf(*this, *kind);
  }
}

// What a DELETE ROWS table holds can be seen only before its commit.
void Builder::ReadBackWrites() {
  for (const std::string& name : std::set<std::string>(session().now.written)) {
    if (session().now.written.size() > 4 || !world().Exists(name) || !dice::Percent(60)) continue;
    const v1::Table table = *world().Find(name);
    Instantiate(*this, *FindKind("read-back"), {.table = &table});
  }
}

std::optional<Expectation> Builder::Apply(v1::Step& step, Model& model) const {
  model = model_;
  std::optional<Expectation> expectation = model.Apply(step);
  const bool may_be_unpredictable =
      session().damaged || On("constrained-table") || session().may_be_aborted;
  if (expectation || !may_be_unpredictable || !step.may_fail().empty()) return expectation;
  step.mutable_may_fail()->Assign(OrderlyErrors().begin(), OrderlyErrors().end());
  // A broken index can give any error.
  if (session().damaged) step.add_may_fail("");
  step.set_guarded(step.parts().empty() || step.parts(0).kind() != "commit");
  model = model_;
  return model.Apply(step);
}

std::optional<v1::Step> Builder::AsValid(v1::Step step) const {
  Model next;
  return Apply(step, next) ? std::optional(std::move(step)) : std::nullopt;
}

bool Builder::Append(v1::Step step) {
  step.set_connection(connection_);
  step.set_concurrent(racing_);
  if (!Allowed(step)) return false;
  if (!racing_ && !disturbing_) {
    disturbing_ = true;
    if (On("read-back") && step.parts_size() == 1 && step.parts(0).kind() == "commit")
      ReadBackWrites();
    const bool replaced = Disturb(*this, step);
    disturbing_ = false;
    if (replaced) return true;
    AddPlaces(step);
  }
  Model next;
  const std::optional<Expectation> expectation = Apply(step, next);
  if (!expectation) return false;
  model_ = std::move(next);
  Keep(std::move(step), *expectation);
  return true;
}

bool Builder::AppendGroup(std::vector<v1::Step> steps) {
  Model next = model_;
  std::vector<Expectation> expectations;
  for (v1::Step& step : steps) {
    step.set_group(last_group_ + 1);
    std::optional<Expectation> expectation = next.Apply(step);
    if (!expectation || !Allowed(step)) return false;
    expectations.push_back(*std::move(expectation));
  }
  model_ = std::move(next);
  ++last_group_;
  for (size_t i = 0; i < steps.size(); ++i) {
    Keep(std::move(steps[i]), expectations[i]);
  }
  return true;
}

void Builder::Keep(v1::Step step, const Expectation& expectation) {
  std::set<std::string>& unseen = unseen_[step.connection()];
  for (const v1::Part& part : step.parts()) {
    ForEachRound(part, [&](const v1::Part& round) {
      for (const v1::Effect& effect : round.effects()) {
        if (IsGlobal(effect.create_table()) && step.group() == 0)
          definitions_.push_back(effect.create_table().name());
        if (effect.has_add()) unseen.insert(effect.add().table());
        if (effect.has_forget()) unseen.insert(effect.forget());
        // Rows read within their transaction must be looked for again after it.
        if (effect.has_read() && expectation.committed) unseen.erase(effect.read().table());
      }
    });
  }
  for (const std::string_view kind : KindsOf(step)) {
    if (Wants(kind)) wanted_.erase(std::string(kind));
  }
  just_committed_ = expectation.committed && expectation.observations.empty();
  *scenario_.add_steps() = std::move(step);
}

std::string Builder::NewName(std::string_view letter) {
  return absl::StrCat(kNamePrefix, letter, ++last_name_);
}

int Builder::NewTags(const v1::Table& table, int count) {
  int& used = used_tags_[table.has_bounds() ? table.name() : ""];
  used += count;
  return table.bounds().first() + used - count + 1;
}

std::optional<v1::Range> Builder::NewBounds(const v1::Table& parent, bool partitioned) {
  const int count = kPartitionTags * (partitioned ? kPartitionsPerLevel : 1);
  int& used = used_tags_[parent.has_bounds() ? parent.name() : "bounds"];
  if (parent.has_bounds() && used + count > parent.bounds().count()) return std::nullopt;
  used += count;
  return Span((parent.has_bounds() ? parent.bounds().first() : kFirstBound) + used - count, count);
}

v1::Table Builder::NewTable() {
  v1::Table table;
  table.set_name(NewName("t"));
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  if (On("preserve-rows") && dice::Percent(percent_kept_)) table.clear_on_commit();
  if (On("on-commit-drop") && dice::Percent(Idle() ? 8 : 40)) {
    table.set_on_commit(v1::Table::ON_COMMIT_DROP);
  }
  table.set_key(On("primary-key") && dice::Percent(50));
  table.set_toast(On("toast") && dice::Percent(50));
  return table;
}

std::optional<v1::Table> Builder::PickDefinition() const {
  if (definitions_.empty()) return std::nullopt;
  return *model_.globals().Find(dice::Among(definitions_));
}

std::optional<v1::Table> Builder::Pick(const Filter& filter) const {
  if (const v1::Table* table = world().Find(focus_);
      table != nullptr && filter(*table) && dice::Percent(focus_percent_)) {
    return *table;
  }
  // Tables made by a loop would crowd out the others, which have the interesting shapes.
  std::vector<const v1::Table*> single;
  std::vector<const v1::Table*> looped;
  for (const auto& [name, relation] : world().relations()) {
    if (!filter(*relation.table)) continue;
    (FamilyMember(name) ? looped : single).push_back(relation.table.get());
  }
  if (!looped.empty() && (single.empty() || dice::Percent(40))) return *dice::Among(looped);
  if (single.empty()) return std::nullopt;
  return *dice::Among(single);
}

std::optional<v1::Table> Builder::PickTarget() const {
  const v1::Table* const focused = world().Find(focus_);
  const bool any =
      dice::Percent(focused != nullptr && !DeletesRows(*focused) ? focus_percent_ : 30);
  const bool global =
      !space_.local_tables || dice::Percent(dialect_ != nullptr && dialect_->native ? 70 : 40);
  const auto wanted = [&](const v1::Table& each) {
    return HoldsRows(each) && (any || DeletesRows(each));
  };
  if (global) {
    if (auto table = Pick([&](const v1::Table& each) { return IsGlobal(each) && wanted(each); })) {
      return table;
    }
  }
  return Pick(wanted);
}

std::optional<int> Builder::PickRow(const v1::Table& table) const {
  const auto found = world().relations().find(table.name());
  if (found == world().relations().end() || found->second.rows.empty()) return std::nullopt;
  return dice::Among(found->second.rows);
}

std::optional<v1::Part> Builder::SomeWrite(bool alone) {
  const StepKind* kind = DrawKind(*this, [&](const StepKind& each) {
    return each.form == StepKind::Form::kWrite && (alone || !each.stands_alone);
  });
  const std::optional<v1::Table> table = PickTarget();
  if (kind == nullptr || !table) return std::nullopt;
  return WriteOf(*this, *kind, *table);
}

bool Builder::AppendWriteInBlock() {
  const std::optional<v1::Part> write = SomeWrite(/*alone=*/true);
  if (write && Idle()) Append(plain::Control(v1::Control::COMMAND_BEGIN));
  return write && Append(*write);
}

std::vector<Builder::Helper> Builder::Helpers(std::string_view kind) const {
  std::vector<Helper> alive;
  for (auto [entry, end] = helpers_.equal_range(kind); entry != end; ++entry) {
    if (world().Exists(entry->second.name)) alive.push_back(entry->second);
  }
  return alive;
}

void Builder::Remember(std::string_view kind, Helper helper) {
  helpers_.emplace(kind, std::move(helper));
}

std::optional<std::string> Builder::HelperFor(
    std::string_view kind, const v1::Table& table,
    const std::function<v1::Part(const std::string&)>& create) {
  for (const Helper& helper : Helpers(kind)) {
    if (helper.table == table.name() && dice::Percent(90)) return helper.name;
  }
  std::string name = NewName(kind.substr(0, 1));
  // An ON COMMIT DROP table outside a block is gone at once, and takes the helper with it.
  if (!Append(create(name)) || !world().Exists(name)) return std::nullopt;
  Remember(kind, {.name = name, .table = table.name()});
  return name;
}

const StepKind* DrawKind(const Builder& builder,
                         const std::function<bool(const StepKind&)>& eligible) {
  const auto weight = [&](const StepKind& kind) {
    constexpr int kFavour = 25;
    const bool is_favoured = builder.space().favoured.contains(kind.name);
    return eligible(kind) ? kind.weight * (builder.Wants(kind.name) ? kFavour
                                           : is_favoured            ? 5
                                                                    : 1)
                          : 0;
  };
  int total = 0;
  for (const StepKind* kind : builder.kinds()) total += weight(*kind);
  if (total == 0) return nullptr;
  int draw = dice::Between(1, total);
  for (const StepKind* kind : builder.kinds()) {
    draw -= weight(*kind);
    if (draw <= 0) return kind;
  }
  return nullptr;
}

// Each is defined by one file of this folder.
#define MAKER_FILES(X) \
  X(ArrangementMakers) \
  X(ChoiceMakers)      \
  X(FamilyMakers)      \
  X(ForeignKeyMakers)  \
  X(GlobalTableMakers) \
  X(HierarchyMakers)   \
  X(IndexMakers)       \
  X(ProcedureMakers)   \
  X(ProtocolMakers)    \
  X(RaceMakers) X(ReadMakers) X(SessionMakers) X(TransactionMakers) X(TriggerMakers)
#define DECLARE(function) Makers function();
MAKER_FILES(DECLARE)

void AppendKind(Builder& builder, const StepKind& kind) {
  static const auto* const makers = [] {
    auto* all = new Makers;
#define MERGE(function) all->merge(function());
    MAKER_FILES(MERGE)
    return all;
  }();
  if (kind.form == StepKind::Form::kWrite) {
    const std::optional<v1::Table> table = builder.PickTarget();
    if (const auto part = table ? WriteOf(builder, kind, *table) : std::nullopt)
      builder.Append(*part);
  } else if (kind.has_template()) {
    Instantiate(builder, kind);
  } else {
    makers->at(kind.name)(builder);
  }
}

void AppendByName(Builder& builder, std::string_view name) {
  if (builder.On(name)) AppendKind(builder, *FindKind(name));
}

void AppendAny(Builder& builder, const std::function<bool(const StepKind&)>& eligible) {
  const StepKind* kind = DrawKind(builder, [&](const StepKind& each) {
    return each.form != StepKind::Form::kDisturbance && eligible(each);
  });
  if (kind != nullptr) AppendKind(builder, *kind);
}

}  // namespace pgresidue
