#pragma once

#include "verifier/model/model.h"

namespace pgresidue {

// Applies the effects of one step. Every method that returns bool says whether the step is valid.
class Model::Interpreter {
 public:
  Interpreter(Model& model, const v1::Step& step)
      : model_(model), step_(step), session_(model.sessions_[step.connection()]) {}

  std::optional<Expectation> Run();

 private:
  using State = Session::State;

  World& world() { return session_.now.world; }
  bool failed() const { return !expectation_.sqlstate.empty(); }
  bool StandsAlone() const { return step_.parts_size() == 1 && !step_.parts(0).has_loop(); }
  bool MayAlter() const { return !session_.read_only && !session_.pending; }

  // Whether it reads rows or sizes, which no definition of a table makes fail.
  bool IsCheck() const;
  bool IsOpen() const { return !step_.may_fail().empty(); }

  bool ApplyAll();
  bool ApplyPart(const v1::Part& part);
  bool Enclose(const v1::Place& place);
  // A failed block accepts only the commands that end it or roll part of it back.
  bool ApplyAborted(const v1::Part& part);
  bool Apply(const v1::Effect& effect);

  // In tables.cc.
  // Finds a table. A global one joins the session at its first use.
  const v1::Table* Use(const std::string& name);
  // The same, for SQL that is certain to open the table.
  const v1::Table* Access(const std::string& name);
  bool MayWrite(const v1::Table* table) const;
  bool Write(const std::string& name);
  bool Add(const v1::Rows& rows);
  bool Forget(const std::string& name);
  bool CreateTable(const v1::Table& table);
  bool Drop(const std::string& name);
  bool Holds(const v1::Need& need);

  // In reads.cc.
  // Credits the commits that reading this table checks. Always true.
  bool CreditCommits(const std::string& name);
  // Null unless the table exists and the step can return a result for it.
  Observation* Observe(const std::string& name);
  bool Read(const v1::Read& read);
  bool Measure(const v1::Measure& measure);

  // In transactions.cc.
  bool Fail(const v1::Failure& failure);
  bool Control(const v1::Control& control);
  bool End(const v1::Control& control);
  bool Unwind(const v1::Control& control);
  bool Discard();
  void Begin(State state);
  void Rollback();
  bool Commit();
  void RunOnCommitActions();
  void Finish();

  // In open_steps.cc.
  // After the step has been applied as a success: keeps only what also holds if it failed.
  bool AllowFailure(Session before);

  Model& model_;
  const v1::Step& step_;
  Session& session_;
  Expectation expectation_;
  int part_ = 0;
  int round_ = 0;
  bool links_changed_ = false;
  // Whether the model cannot tell if the step succeeds, so that it must be an open one.
  bool unpredictable_ = false;
  std::set<std::string> written_;
};

}  // namespace pgresidue
