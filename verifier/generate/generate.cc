#include "verifier/generate/generate.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "verifier/generate/families.h"
#include "verifier/generate/from_corpus.h"
#include "verifier/generate/generators.h"
#include "verifier/generate/global_tables.h"
#include "verifier/generate/instantiate.h"
#include "verifier/generate/kinds.h"
#include "verifier/generate/reads.h"
#include "verifier/generate/sessions.h"

namespace pgresidue {

int dice::Between(int low, int high) { return *rc::gen::inRange(low, high + 1); }

namespace {

// Large scenarios are dear, so each size has a fixed share of the numbers, which gives it a like
// share of the time. The periods are prime so that shards get their share, and the first of each
// size comes early.
Size DrawSize(int64_t number) {
  if (number % 1499 == 250) return {dice::Between(2200, 4500), 7};
  if (number % 181 == 30) return {dice::Between(520, 1300), 9};
  if (number % 61 == 12) return {dice::Between(130, 350), 12};
  if (number % 13 == 6) return {dice::Between(12, 80), 20};
  return {0, dice::OneOf({20, 40, 40, 80})};
}

// A quarter of the numbers, or three quarters if the tables are the server's own code, spread
// evenly over any short run and any shard by the golden ratio.
bool IsGlobalTurn(int64_t number, const SearchSpace& space) {
  const bool native = std::ranges::any_of(space.dialects, &Dialect::native);
  return (static_cast<uint64_t>(number) + 1) * 0x9E3779B97F4A7C15 >> 62 <= (native ? 2 : 0);
}

// Replicas take a second to start, so their scenarios follow each other.
bool IsReplicatedTurn(int64_t number, const SearchSpace& space) {
  const bool is_favoured = std::ranges::any_of(
      space.favoured, [](const std::string& name) { return FindKind(name)->replicated; });
  return space.local_tables && space.kinds.contains("replicated-write") &&
         (is_favoured || (number % 400 >= 100 && number % 400 < 106));
}

void SetUp(Builder& builder, int family_tables, bool global) {
  StartTraces(builder);
  AppendByName(builder, "small-buffers");
  for (int count = dice::OneOf({0, 0, 1, 4}); count > 0; --count) AppendByName(builder, "setting");
  builder.Settle();
  if (global) {
    for (int count = dice::Between(1, 5); count > 0; --count) {
      DefineGlobalTable(builder);
      builder.Settle();
    }
    // Until its first use no other kind picks a table, but that use should also come late.
    for (int count = dice::OneOf({0, 1, 2, 3}); count > 0; --count)
      AppendByName(builder, "first-use");
  }
  for (int count = dice::Between(0, global ? 2 : 5); count > 0; --count) {
    const bool opaque = builder.On("constrained-table") && dice::Percent(60);
    AppendByName(builder, opaque ? "constrained-table" : "create-table");
    if (dice::Percent(35)) AppendByName(builder, "create-index");
    builder.Settle();
    if (builder.world().relations().size() == 1) AppendByName(builder, "aged-session");
    builder.Settle();
  }
  if (family_tables == 0 && dice::Percent(60)) AppendByName(builder, "evicted-buffers");
  // Families of different shapes, each within the locks that one transaction can hold.
  constexpr int kLargestFamily = 1500;
  constexpr int kLargestGlobalFamily = 350;
  while (family_tables > 0) {
    const bool split = family_tables > 10 && dice::Percent(40);
    const int count =
        std::min(kLargestFamily, split ? dice::Between(5, family_tables) : family_tables);
    const bool as_global =
        global && (count <= kLargestGlobalFamily || !builder.space().local_tables);
    CreateFamily(builder, count, as_global);
    family_tables -= count;
  }
}

// The plainest use of them, before a bug of the implementation can end the scenario.
void CommitToGlobalTables(Builder& builder) {
  for (int rounds = 0; rounds < 5; ++rounds) {
    AppendByName(builder, "first-use");
    const std::optional<v1::Table> table = builder.Pick([](const v1::Table& each) {
      return IsGlobal(each) && HoldsRows(each) && DeletesRows(each) && !each.opaque();
    });
    if (table && builder.Append(plain::Insert(table->name(), builder.NewTags(*table))))
      AppendCheck(builder, /*everything=*/false);
  }
}

// A session's end costs least, and has most to clean up, when all else has been checked.
void EndSession(Builder& builder) {
  if (builder.space().kinds.contains("keep-object") && dice::Percent(30))
    AppendKind(builder, *FindKind("keep-object"));
  const int before = builder.scenario().steps_size();
  for (const StepKind& kind : AllStepKinds()) {
    if (builder.scenario().steps_size() == before && kind.percent_ending > 0 &&
        builder.space().kinds.contains(kind.name) && dice::Percent(kind.percent_ending))
      AppendKind(builder, kind);
  }
}

// The kind of the corpus that scenario `number` is cut from; empty for most numbers. A patch's own
// tests and a user's statements are few and to the point, so each gets as large a share as the
// rest.
std::string_view CorpusKindOf(int64_t number, const SearchSpace& space) {
  const auto has = [&](std::string_view kind) { return space.kinds.contains(kind); };
  const int period =
      absl::c_any_of(kCorpusKinds, [&](auto kind) { return space.favoured.contains(kind); }) ? 3
                                                                                             : 11;
  if (number % 5 == 2 && has("user-sql")) return "user-sql";
  if (number % 17 == 4 && has("patch-tests")) return "patch-tests";
  if (number % period != 1) return "";
  return has("source-tests")                 ? "source-tests"
         : period == 3 && has("patch-tests") ? "patch-tests"
                                             : "";
}

v1::Scenario Build(Order order, const SearchSpace& space) {
  // An extension keeps a list of its tables, which the subscriber would get too.
  order.global &= !order.replicated || std::ranges::all_of(space.dialects, &Dialect::native);
  const auto& [size, global, wanted, for_twin, replicated, sweeps, inherited] = order;
  const Dialect* dialect = global ? &space.dialects.front() : nullptr;
  if (global && space.dialects.size() > 1) dialect = &dice::Among(space.dialects);
  Builder builder(space, DrawKinds(space, order), dialect);
  builder.Want(wanted);
  if (builder.On("evicted-buffers") && size.tables == 0 && !sweeps && dice::Percent(50))
    builder.set_frequent(FindKind("evicted-buffers"));
  // A session without any ON COMMIT action takes paths of its own.
  if (size.tables == 0 && wanted.empty() && !global && dice::Percent(15))
    builder.set_percent_kept(100);
  // Room for the most tables that one step kind creates.
  const int table_limit = space.max_tables - 15;
  SetUp(builder, std::min(size.tables, table_limit - 15), global);

  // Whatever is cut off its end, the scenario must still ask for the replicas that it ran beside.
  for (int tries = 0; replicated && tries < 5 && !NeedsReplicas(builder.scenario()); ++tries) {
    if (!builder.PickTarget()) AppendByName(builder, "create-table");
    AppendByName(builder, "replicated-write");
  }

  // Having paid for many tables, write them all: before the other steps, or after them.
  const bool all_first = size.tables > 0 && dice::Percent(50);
  if (all_first) {
    AppendByName(builder, "write-all");
    AppendCheck(builder, /*everything=*/false);
  }

  // A check's own commit can repair or disturb what a fault left, so some scenarios check seldom.
  const int check_percent = size.tables > 0 ? 90 : dice::OneOf({100, 100, 70, 30});
  const int survey_percent = dice::OneOf({0, 10, 50});
  if (global && size.tables == 0 && (!wanted.empty() || dice::Percent(40)))
    CommitToGlobalTables(builder);
  // A disturbance takes many steps, and so does the way to a reference that holds.
  const bool is_long = size.tables == 0 && wanted.empty() && !sweeps && !replicated &&
                       (for_twin || std::ranges::any_of(builder.kinds(), &StepKind::Fails));
  const int length = builder.scenario().steps_size() + size.steps * (is_long ? 3 : 1);
  for (int draws = 0; draws < 30 * size.steps && builder.scenario().steps_size() < length &&
                      builder.TablesCreated() < table_limit;
       ++draws) {
    builder.Settle();
    if (builder.world().relations().size() < 2 && dice::Percent(30)) {
      AppendByName(builder, dice::OneOf({"create-table", "create-after-write"}));
    }
    const int before = builder.scenario().steps_size();
    if (sweeps && dice::Percent(60)) {
      AppendByName(builder, "surrounded-change");
    } else {
      AppendAny(builder, [](const StepKind&) { return true; });
    }
    if (builder.scenario().steps_size() > before && builder.just_committed() &&
        dice::Percent(check_percent)) {
      AppendCheck(builder, dice::Percent(survey_percent));
      AppendByName(builder, "gone-table");
    }
  }
  builder.Settle();
  if (sweeps) VaryEachSetting(builder);
  AppendEnding(builder, size.tables == 0 ? "" : all_first ? "write-many" : "write-all");
  if (size.tables == 0 && wanted.empty() && !replicated) EndSession(builder);
  return builder.scenario();
}

}  // namespace

rc::Gen<v1::Scenario> ScenariosAt(int64_t number, const SearchSpace& space) {
  const bool global =
      !space.dialects.empty() && (!space.local_tables || IsGlobalTurn(number, space));
  return rc::gen::resize(
      rc::kNominalSize, rc::gen::exec([=, &space] {
        const Size size = DrawSize(number);
        if (size.tables == 0 && IsReplicatedTurn(number, space))
          return Build({size, global, {}, false, true}, space);
        const std::string_view corpus = size.tables == 0 ? CorpusKindOf(number, space) : "";
        if (!corpus.empty()) return BuildFromCorpus(corpus, global, space);
        const bool sweeps = size.tables == 0 && number % 3 == 0 && space.favoured.empty() &&
                            space.kinds.contains("surrounded-change");
        return Build({sweeps ? Size{0, 220} : size,
                      global,
                      {},
                      size.tables == 0 && number % 7 < (sweeps ? 1 : 2),
                      false,
                      sweeps},
                     space);
      }));
}

v1::Scenario GenerateScenario(uint64_t seed, int64_t number, const SearchSpace& space) {
  return Sample(ScenariosAt(number, space), seed, number, 0);
}

v1::Scenario GenerateWith(const Wish& wish, uint64_t seed, int64_t attempt,
                          const SearchSpace& space) {
  const bool global = !space.dialects.empty() && (!space.local_tables || wish.global);
  const auto scenarios = rc::gen::exec([&] {
    for (const std::string_view kind : kCorpusKinds) {
      if (wish.kinds == KindNames{std::string(kind)}) return BuildFromCorpus(kind, global, space);
    }
    return Build(
        {{0, wish.steps}, global, wish.kinds, false, FindKind(*wish.kinds.begin())->replicated},
        space);
  });
  return Sample(scenarios, seed, attempt, 1);
}

}  // namespace pgresidue
