#include "verifier/generate/from_corpus.h"

#include "verifier/generate/builder.h"
#include "verifier/generate/kinds.h"

namespace pgresidue {
namespace {

class Cutter {
 public:
  Cutter(Builder& builder, std::string_view kind) : builder_(builder), kind_(kind) {}

  void Append(const CorpusStatement& statement) {
    if (statement.control) return Control(*statement.control);
    if (statement.needs_no_block && !in_own_block_) Commit();
    if (builder_.Idle() && !statement.needs_no_block && dice::Percent(block_percent_)) {
      builder_.Append(plain::Control(v1::Control::COMMAND_BEGIN));
      guards_ = cut_percent_ < 30 || dice::Percent(60);
    }
    v1::Part part = statement.part;
    part.set_kind(kind_);
    if (statement.table) part.set_sql(statement.table->Temporary(Action(), global_));
    AppendOpen(part);
    if (!in_own_block_ && dice::Percent(cut_percent_)) Commit();
  }

  void Commit() {
    in_own_block_ = false;
    if (!builder_.Idle()) AppendOpen(plain::Control(v1::Control::COMMAND_COMMIT));
    if (builder_.Idle() && dice::Percent(70)) AppendOpen(CheckEmptiedTables());
    builder_.Settle();
  }

 private:
  v1::Table::OnCommit Action() const {
    if (dice::Percent(emptied_percent_)) return v1::Table::ON_COMMIT_DELETE_ROWS;
    return !global_ && !builder_.Idle() && dice::Percent(15) ? v1::Table::ON_COMMIT_DROP
                                                             : v1::Table::ON_COMMIT_PRESERVE_ROWS;
  }

  // A transaction of the file's own is not cut.
  void Control(const v1::Control& control) {
    if (control.command() == v1::Control::COMMAND_COMMIT) return Commit();
    if (control.command() == v1::Control::COMMAND_BEGIN) Commit();
    builder_.Append(plain::Control(control));
    in_own_block_ = !builder_.Idle();
    guards_ = true;
  }

  void AppendOpen(const v1::Part& part) {
    v1::Step step = MakeStep({part});
    step.add_may_fail("");
    step.set_guarded(guards_ && !part.source().empty());
    builder_.Append(std::move(step));
    builder_.ForgetHelpers();
  }

  Builder& builder_;
  const std::string kind_;
  const bool global_ = builder_.dialect() != nullptr && builder_.dialect()->native;
  const int emptied_percent_ = dice::OneOf({100, 100, 70, 40});
  const int block_percent_ = dice::OneOf({100, 100, 60});
  const int cut_percent_ = dice::OneOf({3, 10, 10, 30});
  bool guards_ = true;
  bool in_own_block_ = false;
};

}  // namespace

v1::Scenario BuildFromCorpus(std::string_view kind, bool global, const SearchSpace& space,
                             std::string_view near) {
  const auto native = std::ranges::find(space.dialects, true, &Dialect::native);
  std::vector<const StepKind*> kinds = DrawKinds(space, {});
  std::erase_if(kinds, [](const StepKind* each) {
    return each->form != StepKind::Form::kDisturbance && each->name != "small-buffers";
  });
  Builder builder(space, kinds, global && native != space.dialects.end() ? &*native : nullptr);
  AppendByName(builder, "small-buffers");

  const auto draw = [](int count) { return dice::Between(0, count - 1); };
  Cutter cutter(builder, kind);
  // A test's statement may be slow without being wrong.
  builder.Append(MakePart(kind, "SET statement_timeout = '500ms'"));
  for (const CorpusStatement* statement :
       builder.space().corpus->Excerpt(kind, dice::OneOf({30, 60, 120}), draw, near)) {
    cutter.Append(*statement);
  }
  cutter.Commit();
  return builder.scenario();
}

}  // namespace pgresidue
