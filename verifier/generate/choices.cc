#include "verifier/generate/choices.h"

#include <algorithm>

#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

using Steps = std::vector<v1::Step>;

constexpr std::string_view kKind = "global-choice";

v1::Part Ask(v1::Part part) {
  part.set_kind(kKind);
  return part;
}

// In `sql`, $0 is the table and $1 the other name.
v1::Part Sql(const Stage& stage, std::string_view sql) {
  return MakePart("select", absl::Substitute(sql, stage.table, stage.other));
}

v1::Part Begin() { return plain::Control(v1::Control::COMMAND_BEGIN); }
v1::Part Commit() { return plain::Control(v1::Control::COMMAND_COMMIT); }

v1::Table Emptied(const Stage& stage, const std::string& name) {
  v1::Table table;
  table.set_name(name);
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  return stage.dialect.Global(table);
}

Steps Alone(const Stage& stage, const std::vector<v1::Part>& parts) {
  Steps steps;
  steps.reserve(parts.size());
  for (const v1::Part& part : parts) steps.push_back(On(stage.owner, part));
  return steps;
}

// After the owner has a row in a table that keeps its rows.
Steps WithRow(const Stage& stage, const Steps& then) {
  v1::Table table = Emptied(stage, stage.table);
  table.clear_on_commit();
  table.set_key(true);
  Steps steps = Alone(stage, {plain::CreateTable(table), plain::Insert(stage.table, stage.tag)});
  steps.insert(steps.end(), then.begin(), then.end());
  return steps;
}

// After the definitions, writes, and reads the first table within and after the commit.
Steps Written(const Stage& stage, std::vector<v1::Part> parts, const v1::Part& write) {
  parts.insert(parts.end(),
               {Begin(), write, plain::Select(stage.table), Commit(), plain::Select(stage.table)});
  return Alone(stage, parts);
}

Steps ReadOnly(const Stage& stage) {
  v1::Control begin;
  begin.set_read_only(true);
  return Alone(stage, {plain::CreateTable(Emptied(stage, stage.table)), plain::Select(stage.table),
                       plain::Control(begin), Ask(plain::Insert(stage.table, stage.tag)), Commit(),
                       plain::Select(stage.table)});
}

// A session's first use may have to make the sequence.
Steps ReadOnlySerial(const Stage& stage) {
  v1::Part create = plain::CreateTable(Emptied(stage, stage.table));
  create.mutable_sql()->insert(create.sql().rfind(')'), ", n serial");
  v1::Control begin;
  begin.set_read_only(true);
  return Alone(stage, {create, plain::Control(begin), Ask(plain::Select(stage.table)), Commit()});
}

Steps OnCommitDrop(const Stage& stage) {
  return Alone(stage, {plain::CreateTable(Emptied(stage, stage.table)), Begin(),
                       Ask(Sql(stage, "CREATE GLOBAL TEMP TABLE $1 (id int) ON COMMIT DROP")),
                       plain::Control(v1::Control::COMMAND_ROLLBACK)});
}

Steps ForeignKeys(const Stage& stage) {
  v1::Table referenced = Emptied(stage, stage.table);
  referenced.set_key(true);
  v1::Table referring = Emptied(stage, stage.other);
  referring.add_references(stage.table);
  return Written(stage, {plain::CreateTable(referenced), Ask(plain::CreateTable(referring))},
                 plain::Insert(stage.table, stage.tag));
}

Steps Inheritance(const Stage& stage) {
  v1::Table child = Emptied(stage, stage.other);
  child.set_parent(stage.table);
  return Written(stage,
                 {plain::CreateTable(Emptied(stage, stage.table)), Ask(plain::CreateTable(child))},
                 plain::Insert(stage.other, stage.tag));
}

Steps Partitions(const Stage& stage) {
  v1::Table parent = Emptied(stage, stage.table);
  parent.set_partitioned(true);
  v1::Table leaf = Emptied(stage, stage.other);
  leaf.set_parent(stage.table);
  *leaf.mutable_bounds() = Span(0, 1'000'000);
  v1::Part both = plain::CreateTable(parent);
  absl::StrAppend(both.mutable_sql(), "; ", plain::CreateTable(leaf).sql());
  *both.add_effects() = effect::Create(leaf);
  v1::Part routed = plain::Insert(stage.table, stage.tag);
  routed.mutable_effects(0)->mutable_add()->set_table(stage.other);
  return Written(stage, {Ask(both)}, routed);
}

Choice Column(std::string_view name, std::string_view definition) {
  return {name, [=](const Stage& stage) {
            v1::Part create = plain::CreateTable(Emptied(stage, stage.table));
            create.mutable_sql()->insert(create.sql().rfind(')'), definition);
            return Written(stage, {Ask(create)}, plain::Insert(stage.table, stage.tag));
          }};
}

// The trigger of the other table writes to the first.
Steps Triggers(const Stage& stage) {
  v1::Part write = plain::Insert(stage.other, stage.tag);
  *write.add_effects() = effect::Add(stage.table, stage.tag + 1);
  return Written(
      stage,
      {plain::CreateTable(Emptied(stage, stage.table)),
       plain::CreateTable(Emptied(stage, stage.other)),
       Sql(stage,
           "CREATE FUNCTION pg_temp.$1() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO $0 "
           "VALUES (NEW.id + 1); RETURN NEW; END'"),
       Ask(Sql(stage,
               "CREATE TRIGGER g AFTER INSERT ON $1 FOR EACH ROW EXECUTE PROCEDURE pg_temp.$1()"))},
      write);
}

// The owner's rows must be as before, also by an index.
Choice Statement(std::string_view name, std::string_view sql, bool by_visitor = false) {
  return {name, [=](const Stage& stage) {
            v1::Part indexed = plain::Select(stage.table);
            indexed.mutable_sql()->append(" WHERE id > 0");
            Steps steps =
                Alone(stage, {plain::Select(stage.table), plain::Insert(stage.table, stage.tag + 1),
                              Sql(stage, "SET enable_seqscan = off"), indexed});
            steps.insert(steps.begin(),
                         On(by_visitor ? stage.visitor : stage.owner, Ask(Sql(stage, sql))));
            return WithRow(stage, steps);
          }};
}

Steps Truncate(const Stage& stage) {
  v1::Part truncate = Ask(Sql(stage, "TRUNCATE $0"));
  *truncate.add_effects() = effect::RemoveAll(stage.table);
  return WithRow(stage, Alone(stage, {truncate, plain::Select(stage.table)}));
}

Choice Survives(std::string_view name, std::string_view sql, std::string_view usual,
                std::string_view if_empty) {
  return {name,
          [=](const Stage& stage) {
            return WithRow(stage, Alone(stage, {Sql(stage, sql), Ask(plain::Select(stage.table))}));
          },
          usual, if_empty};
}

// The owner's next commits must not trip over the table that is gone.
Steps DropWhileUsed(const Stage& stage) {
  v1::Part drop = Ask(Sql(stage, "DROP TABLE $0"));
  *drop.add_effects() = effect::Drop(stage.table);
  return {On(stage.owner, plain::CreateTable(Emptied(stage, stage.table))),
          On(stage.owner, plain::CreateTable(Emptied(stage, stage.other))),
          On(stage.owner, plain::Insert(stage.table, stage.tag)),
          On(stage.visitor, drop),
          On(stage.owner, plain::Insert(stage.other, stage.tag + 1)),
          On(stage.owner, plain::Select(stage.other))};
}

Steps TruncateBesideTransaction(const Stage& stage) {
  return WithRow(
      stage, {On(stage.owner, Begin()), On(stage.owner, plain::Insert(stage.table, stage.tag + 1)),
              On(stage.visitor, Ask(Sql(stage, "TRUNCATE $0"))), On(stage.owner, Commit()),
              On(stage.owner, plain::Select(stage.table))});
}

void AppendExperiment(Builder& builder) {
  if (builder.dialect() == nullptr || !builder.HasRoom(2)) return;
  const Choice& choice = dice::Among(AllChoices());
  const auto answer = builder.dialect()->answers.find(choice.name);
  if (answer == builder.dialect()->answers.end() || answer->second.value == "broken") return;
  const Stage stage = {*builder.dialect(),      builder.NewName("t"),
                       builder.NewName("t"),    builder.NewTags(v1::Table(), 4),
                       builder.NewConnection(), builder.NewConnection()};
  Steps steps = choice.Expecting(answer->second, stage).steps;
  for (const int connection : {stage.owner, stage.visitor}) {
    if (std::ranges::count(steps, connection, &v1::Step::connection) > 0)
      steps.push_back(Disconnect(connection));
  }
  builder.AppendGroup(std::move(steps));
}

}  // namespace

Experiment Choice::Expecting(const Dialect::Answer& answer, const Stage& stage) const {
  Experiment experiment = {steps(stage)};
  while (experiment.steps[experiment.question].parts(0).kind() != kKind) ++experiment.question;
  v1::Part& question = *experiment.steps[experiment.question].mutable_parts(0);
  std::vector<v1::Effect> effects = {effect::Define(name), effect::MayWarn()};
  if (answer.value == "refused") {
    effects.push_back(effect::Fail(answer.sqlstate));
    experiment.steps.resize(experiment.question + 1);
  } else {
    if (answer.value == if_empty) effects.push_back(effect::RemoveAll(stage.table));
    effects.insert(effects.end(), question.effects().begin(), question.effects().end());
  }
  question.mutable_effects()->Assign(effects.begin(), effects.end());
  // Without a global table of its own, a refused definition would not load the extension.
  if (experiment.question == 0) {
    experiment.steps.insert(
        experiment.steps.begin(),
        On(stage.owner, plain::CreateTable(Emptied(stage, stage.table + "0000"))));
    experiment.question = 1;
  }
  return experiment;
}

const std::vector<Choice>& AllChoices() {
  constexpr bool kByVisitor = true;
  constexpr std::string_view kRewrite = "ALTER TABLE $0 ADD $1 float8 DEFAULT random()";
  static const auto* const choices = new std::vector<Choice>{
      {"write-in-read-only", ReadOnly},
      {"on-commit-drop", OnCommitDrop},
      {"foreign-keys", ForeignKeys},
      {"partitions", Partitions},
      {"inheritance", Inheritance},
      Column("serial", ", n serial"),
      Column("identity", ", n int GENERATED ALWAYS AS IDENTITY"),
      {"read-only-serial", ReadOnlySerial},
      {"triggers", Triggers},
      {"truncate", Truncate},
      Survives("truncate-rollback", "BEGIN; TRUNCATE $0; ROLLBACK", "restores", "not-undone"),
      Survives("discard", "DISCARD TEMP", "keeps-rows", "empties"),
      Statement("vacuum", "VACUUM $0"),
      Statement("vacuum-full", "VACUUM FULL $0"),
      Statement("analyze", "ANALYZE $0"),
      Statement("reindex", "REINDEX TABLE $0"),
      Statement("cluster", "CLUSTER $0 USING $0_pkey"),
      Statement("lock-table", "DO 'BEGIN LOCK $0; END'"),
      Statement("rewrite", kRewrite),
      Statement("index-while-used", "CREATE INDEX ON $0 (id)", kByVisitor),
      Statement("alter-while-used", "ALTER TABLE $0 ADD $1 int", kByVisitor),
      Statement("rewrite-while-used", kRewrite, kByVisitor),
      {"drop-while-used", DropWhileUsed},
      {.name = "truncate-beside-transaction", .steps = TruncateBesideTransaction, .may_wait = true},
  };
  return *choices;
}

Makers ChoiceMakers() { return {{"global-choice", AppendExperiment}}; }

}  // namespace pgresidue
