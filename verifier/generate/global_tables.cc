// Global temporary tables: their definition, and a session's first use of one, which is when an
// implementation may set up its storage and list it. After that every other step kind applies.

#include "verifier/generate/global_tables.h"

#include "verifier/generate/indexes.h"
#include "verifier/generate/instantiate.h"
#include "verifier/generate/shapes.h"

namespace pgresidue {
namespace {

// Always the same shape, so that a bug has one fingerprint even in a group, which does not shrink.
v1::Table PlainGlobalTable(Builder& builder) {
  v1::Table table;
  table.set_name(builder.NewName("t"));
  table.set_on_commit(v1::Table::ON_COMMIT_DELETE_ROWS);
  return builder.dialect()->Global(table);
}

// A plain statement, at any point: in a savepoint, in a transaction that will roll back, again
// after DISCARD.
void UseFirst(Builder& builder) {
  const std::optional<v1::Table> picked = builder.PickDefinition();
  if (!picked || builder.world().Exists(picked->name())) return;
  const v1::Table& table = *picked;
  switch (table.partitioned() ? 0 : dice::Between(0, 5)) {
    case 0:
      builder.Append(plain::Select(table.name()));
      break;
    case 1:
      builder.Append(plain::DeleteAll(table.name()));
      break;
    default:
      builder.Append(plain::Insert(table.name(), builder.NewTags(table)));
  }
}

// The first uses below get a table of their own and are checked at once, so that a bug in one
// always shows in the same way and has one fingerprint.
std::optional<v1::Table> DefineOwnTable(Builder& builder) {
  if (builder.model().globals().relations().empty() || !builder.Idle()) return std::nullopt;
  // Sessions that are already open are the business of "late-definition".
  if (builder.OpenConnections() != std::vector<int>{builder.connection()}) return std::nullopt;
  v1::Table table = PlainGlobalTable(builder);
  if (!builder.Append(plain::CreateTable(table))) return std::nullopt;
  return table;
}

void CheckInAndAfterTransaction(Builder& builder, const v1::Table& table, const v1::Part& write) {
  if (!builder.Append(plain::Control(v1::Control::COMMAND_BEGIN))) return;
  builder.Append(write);
  builder.Append(plain::Select(table.name()));
  builder.Append(plain::Control(v1::Control::COMMAND_COMMIT));
  builder.Append(plain::Select(table.name()));
}

void UseFirstByAnyWrite(Builder& builder) {
  // From all that the server has, not only those that are on, so that each comes up as often.
  std::vector<const StepKind*> kinds;
  for (const StepKind& each : AllStepKinds()) {
    // All forms of COPY reach the table by one path.
    if (each.form == StepKind::Form::kWrite && !plain::IsPlain(each.name) &&
        !each.name.starts_with("copy-") && builder.space().kinds.contains(each.name)) {
      kinds.push_back(&each);
    }
  }
  if (kinds.empty()) return;
  const StepKind* kind = dice::Among(kinds);
  const std::optional<v1::Table> table = DefineOwnTable(builder);
  if (!table) return;
  if (const auto write = WriteOf(builder, *kind, *table))
    CheckInAndAfterTransaction(builder, *table, *write);
}

// The definition and a first write travel together, in each way that writes can.
void DefineInWrapper(Builder& builder) {
  std::vector<v1::Step::Form> forms = {v1::Step::FORM_QUERY, v1::Step::FORM_EXTENDED,
                                       v1::Step::FORM_BLOCK};
  std::ranges::rotate(forms, forms.begin() + dice::Between(0, 2));
  for (const v1::Step::Form form : forms) {
    if (builder.dialect() == nullptr || !builder.HasRoom(1)) return;
    const v1::Table table = PlainGlobalTable(builder);
    v1::Part define = plain::CreateTable(table);
    define.set_kind("wrapped-definition");
    const int connection = builder.NewConnection();
    v1::Step both = MakeStep({define, plain::Insert(table.name(), builder.NewTags(table))}, form);
    both.set_connection(connection);
    builder.AppendGroup(
        {both, On(connection, plain::Select(table.name())), Disconnect(connection)});
  }
}

// Links the table to the global ones before it, in a way that is on and that the dialect allows.
void Relate(Builder& builder, v1::Table& table) {
  const auto& others = builder.model().globals().relations();
  if (others.empty() || dice::Percent(30)) return;
  const v1::Table& other = *dice::Among(others).second.table;
  if (other.partitioned() || other.opaque() || other.has_bounds()) return;
  if (other.key() && builder.On("foreign-key") && builder.dialect()->Allows("foreign-keys")) {
    table.add_references(other.name());
    table.set_deferred_checks(builder.On("deferred-foreign-key") && dice::Percent(50));
  } else if (builder.On("inheritance") && builder.dialect()->Allows("inheritance")) {
    table.set_parent(other.name());
    table.set_toast(other.toast());
  }
}

void DefinePartitioned(Builder& builder, v1::Table parent) {
  parent.set_partitioned(true);
  parent.set_key(parent.key() && builder.On("partitioned-key"));
  if (!builder.Append(plain::CreateTable(parent))) return;
  for (int count = dice::Between(1, 3); count > 0; --count) {
    v1::Table leaf = builder.dialect()->Global(builder.NewTable());
    *leaf.mutable_bounds() = *builder.NewBounds(parent, /*partitioned=*/false);
    leaf.set_parent(parent.name());
    leaf.set_key(parent.key());
    leaf.set_toast(parent.toast());
    builder.Append(plain::CreateTable(leaf));
  }
}

// A column whose sequence each session may have its own copy of.
v1::Part WithCounter(const Builder& builder, const v1::Table& table) {
  const bool identity = dice::Percent(50);
  v1::Part part = plain::CreateTable(table);
  if (!table.parent().empty() || !builder.dialect()->Allows(identity ? "identity" : "serial"))
    return part;
  part.set_kind("global-sequence");
  part.mutable_sql()->insert(
      part.sql().rfind(')'),
      absl::StrCat(", ", table.name(),
                   identity ? "_n int GENERATED BY DEFAULT AS IDENTITY" : "_n serial"));
  return part;
}

}  // namespace

std::optional<v1::Table> DefineGlobalTable(Builder& builder) {
  v1::Table table = builder.dialect()->Global(builder.NewTable());
  if (builder.On("partition") && builder.dialect()->Allows("partitions") && dice::Percent(40)) {
    DefinePartitioned(builder, table);
    return std::nullopt;
  }
  if (builder.On("constrained-table") && dice::Percent(50)) {
    table = Opaque(builder, table);
  } else {
    Relate(builder, table);
  }
  const bool counts =
      builder.On("global-sequence") && !table.opaque() && !builder.On("inheritance") &&
      !(builder.On("read-only") && builder.dialect()->Is("read-only-serial", "refused"));
  if (!builder.Append(counts ? WithCounter(builder, table) : plain::CreateTable(table)))
    return std::nullopt;
  if (builder.On("create-index") && dice::Percent(40)) AppendIndex(builder, table);
  // What these define is temporary, and goes with this session. An extension may repeat it at the
  // first use, which a read-only transaction refuses.
  for (const StepKind* kind : builder.kinds()) {
    if (kind->before_use && !builder.On("reconnect") && !builder.On("read-only") &&
        builder.Draws(kind->name, 50))
      Instantiate(builder, *kind, {.table = &table});
  }
  return table;
}

Makers GlobalTableMakers() {
  return {{"first-use", UseFirst},
          {"first-use-by-any-write", UseFirstByAnyWrite},
          {"wrapped-definition", DefineInWrapper}};
}

}  // namespace pgresidue
