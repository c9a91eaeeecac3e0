#include "verifier/generate/instantiate.h"

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "verifier/generate/disturb.h"
#include "verifier/generate/slots.h"

namespace pgresidue {
namespace {

// One use of a template.
class Instance {
 public:
  Instance(Builder& builder, const StepKind& kind, const Given& given)
      : builder_(builder), kind_(kind), given_(given), slots_(builder) {
    if (given.table != nullptr) slots_.Bind("t", *given.table);
    sessions_["self"] = end_session_ = session_ = builder.connection();
  }

  // Runs the kind's own lines, and then the first of `cases` that applies.
  bool Run(const std::vector<const StepKind::Case*>& cases) {
    bool done = RunLines(kind_.lines) && (cases.empty() || Flush());
    for (size_t i = 0; done && i < cases.size(); ++i) {
      const Slots before = slots_;
      const int steps = steps_;
      if (RunLines(cases[i]->lines)) break;
      done = steps_ == steps && i + 1 < cases.size();
      slots_ = before;
    }
    if (done && given_.last != nullptr) *given_.last = std::exchange(pending_, {})->parts(0);
    done = done && Flush() && (!group_ || builder_.AppendGroup(*std::move(group_)));
    if (done) builder_.CountUse(kind_);
    // A disturbance may have ended the session, and then the scenario stays in the next one.
    if (sessions_.size() > 1) builder_.SwitchTo(done || !group_ ? end_session_ : sessions_["self"]);
    return done;
  }

 private:
  bool RunLines(const TemplateLines& lines) {
    return std::ranges::all_of(lines, [&](const TemplateLine& line) {
      return Modify(line) || (Flush() && (Start(line) || Do(line)));
    });
  }

  void Pend(v1::Step step) {
    ++steps_;
    pending_ = std::move(step);
    pending_->set_connection(session_);
    if (!pending_->parts().empty()) pending_->set_server(server_);
    named_.clear();
  }

  v1::Part Statement(std::string_view sql, std::vector<std::string>* tables) {
    v1::Part part = MakePart(kind_.name, slots_.Expand(sql, tables));
    part.set_comparison(v1::Part::COMPARISON_ROWS);
    return part;
  }

  // Whether the line starts a step.
  bool Start(const TemplateLine& line) {
    static const std::map<std::string_view, v1::Control::Command> controls = {
        {"begin", v1::Control::COMMAND_BEGIN},
        {"commit", v1::Control::COMMAND_COMMIT},
        {"rollback", v1::Control::COMMAND_ROLLBACK}};
    const std::string& verb = line.verb;
    const std::vector<std::string> words = absl::StrSplit(line.text, absl::MaxSplits(' ', 2));
    if (verb == "run" || verb == "block") {
      std::vector<std::string> tables;
      Pend(MakeStep({Statement(line.text, &tables)},
                    verb == "run" ? v1::Step::FORM_QUERY : v1::Step::FORM_BLOCK));
      named_.insert(tables.begin(), tables.end());
    } else if (verb == "run-each") {
      Pend({});
      for (const std::string& item : BuiltInCatalog().lists.at(words.at(1))) {
        slots_.Bind(words[0], slots_.Expand(item));
        *pending_->add_parts() = Statement(words.at(2), nullptr);
      }
    } else if (controls.contains(verb)) {
      Pend(MakeStep({plain::Control(controls.at(verb))}));
    } else if (verb == "create") {
      Pend(MakeStep({plain::CreateTable(slots_.Table(line.text))}));
    } else if (verb == "select") {
      Pend(MakeStep({plain::Select(slots_.Text(line.text))}));
    } else if (verb == "insert") {
      const v1::Range tags = slots_.Tags(words.at(1));
      Pend(MakeStep({plain::Insert(slots_.Text(words[0]), tags.first(), tags.count())}));
    } else if (verb == "arm") {
      const int ordinal = std::stoi(slots_.Expand(line.text.substr(words[0].size())));
      Pend(MakeStep({ArmFailure(kind_.name, words[0], ordinal)}));
    } else if (verb == "close" || verb == "crash") {
      Pend(Disconnect(session_));
      pending_->set_restart(verb == "crash");
    } else {
      return false;
    }
    return true;
  }

  // Whether the line says more about the step before it.
  bool Modify(const TemplateLine& line) {
    static const std::map<std::string_view, v1::Part::Comparison> comparisons = {
        {"outcome", v1::Part::COMPARISON_UNSPECIFIED},
        {"order", v1::Part::COMPARISON_ORDER},
        {"amount", v1::Part::COMPARISON_AMOUNT},
        {"none", v1::Part::COMPARISON_NONE}};
    if (!pending_ || pending_->parts().empty()) return false;
    v1::Part& part = *pending_->mutable_parts(0);
    if (line.verb == "does") {
      for (const v1::Effect& effect : slots_.Effects(line.text)) *part.add_effects() = effect;
      named_.clear();
    } else if (line.verb == "may") {
      for (const std::string_view start : absl::StrSplit(line.text, ' '))
        pending_->add_may_fail(start);
      pending_->set_guarded(true);
    } else if (line.verb == "compare") {
      part.set_comparison(comparisons.at(line.text));
    } else if (line.verb == "data") {
      absl::StrAppend(part.mutable_copy_data(), slots_.Expand(line.text), "\n");
    } else if (line.verb == "times") {
      *part.mutable_loop() = Span(1, std::stoi(slots_.Expand(line.text)));
    } else if (line.verb == "as") {
      part.set_kind(line.text);
    } else {
      return false;
    }
    return true;
  }

  // Any other line. Whether to go on.
  bool Do(const TemplateLine& line) {
    const std::string& verb = line.verb;
    if (verb == "let") return slots_.Let(line.text);
    if (verb == "applies") return true;  // Disturb() has seen to it.
    if (verb == "when") return slots_.Hold(line.text);
    if (verb == "include") return RunLines(BuiltInCatalog().snippets.at(line.text));
    if (verb == "setup") return SetUp(line.text);
    if (verb == "write") return builder_.AppendWriteInBlock();
    if (verb == "step") return given_.disturbed->Append(absl::StrSplit(line.text, ' '));
    if (verb == "on") {
      if (!sessions_.contains(line.text)) sessions_[line.text] = builder_.NewConnection();
      builder_.SwitchTo(session_ = sessions_[line.text]);
      static const std::map<std::string_view, v1::Step::Server> replicas = {
          {"standby", v1::Step::SERVER_STANDBY},
          {"subscriber", v1::Step::SERVER_SUBSCRIBER},
          {"pg-dump", v1::Step::SERVER_DUMP}};
      server_ =
          replicas.contains(line.text) ? replicas.at(line.text) : v1::Step::SERVER_UNSPECIFIED;
    } else if (verb == "stay") {
      end_session_ = session_;
    } else if (verb == "group") {
      group_.emplace();
    } else if (verb == "call") {
      AppendByName(builder_, slots_.Expand(line.text));
    } else if (verb == "try-write") {
      builder_.AppendWriteInBlock();
    } else if (verb == "enter" || verb == "leave") {
      builder_.Append(plain::Control(verb == "enter" ? v1::Control::COMMAND_BEGIN
                                                     : v1::Control::COMMAND_COMMIT));
    } else if (verb == "remember") {
      const std::vector<std::string> words = absl::StrSplit(line.text, ' ');
      builder_.Remember(words.at(0), {slots_.Text(words.at(1)), slots_.Text(words.at(2))});
    } else if (verb == "unwind") {
      given_.disturbed->Unwind();
    } else {
      CHECK(verb == "recover") << line.where << ": there is no verb " << verb;
      given_.disturbed->Recover();
    }
    return true;
  }

  // Binds `helper` to an object for the table `t`, if there is one: most often one made earlier.
  bool SetUp(std::string_view sql) {
    const v1::Table table = slots_.FindTable("t") != nullptr ? slots_.Table("t") : v1::Table();
    const auto helper = builder_.HelperFor(kind_.name, table, [&](const std::string& name) {
      slots_.Bind("helper", name);
      const std::string does = table.name().empty() ? "define helper" : "exists t, define helper t";
      v1::Part part = Statement(sql, nullptr);
      for (const v1::Effect& effect : slots_.Effects("need writable, " + does))
        *part.add_effects() = effect;
      return part;
    });
    if (helper) slots_.Bind("helper", *helper);
    return helper.has_value();
  }

  bool Flush() {
    if (!pending_) return true;
    v1::Step step = *std::exchange(pending_, {});
    // Without effects, it may do anything to the rows of the tables that it names.
    for (const std::string& table : named_)
      *step.mutable_parts(0)->add_effects() = effect::Forget(table);
    if (!named_.empty() && step.may_fail().empty()) {
      step.mutable_may_fail()->Assign(OrderlyErrors().begin(), OrderlyErrors().end());
      step.set_guarded(true);
    }
    if (kind_.undone) return AppendUndone(std::move(step));
    if (!group_) return builder_.Append(std::move(step));
    group_->push_back(std::move(step));
    return true;
  }

  bool AppendUndone(v1::Step step) {
    const bool idle = builder_.Idle();
    const std::string_view savepoint = idle ? "" : "undone";
    const auto control = [&](v1::Control::Command command) {
      return On(session_, plain::Control(command, savepoint));
    };
    if (step.parts(0).effects().empty())
      *step.mutable_parts(0)->add_effects() = effect::Need(v1::Need::CONDITION_WRITABLE);
    return builder_.AppendGroup(
        {control(idle ? v1::Control::COMMAND_BEGIN : v1::Control::COMMAND_SAVEPOINT),
         std::move(step),
         control(idle ? v1::Control::COMMAND_ROLLBACK : v1::Control::COMMAND_ROLLBACK_TO)});
  }

  Builder& builder_;
  const StepKind& kind_;
  const Given& given_;
  Slots slots_;
  std::map<std::string, int> sessions_;
  int session_ = 0;
  v1::Step::Server server_ = v1::Step::SERVER_UNSPECIFIED;
  int end_session_ = 0;
  int steps_ = 0;
  // The step that later lines may still add to, and the tables that it names without effects.
  std::optional<v1::Step> pending_;
  std::set<std::string> named_;
  std::optional<std::vector<v1::Step>> group_;
};

// In a random order, the heavier ones more often first.
std::vector<const StepKind::Case*> Shuffled(const std::vector<StepKind::Case>& cases) {
  std::multimap<int, const StepKind::Case*> ranked;
  for (const StepKind::Case& each : cases) {
    int best = 1000;
    for (int lots = 0; lots < each.weight; ++lots) best = std::min(best, dice::Between(0, 999));
    ranked.emplace(best, &each);
  }
  std::vector<const StepKind::Case*> shuffled;
  for (const auto& [rank, each] : ranked) shuffled.push_back(each);
  return shuffled;
}

}  // namespace

const std::vector<std::string>& OrderlyErrors() {
  static const auto* const starts =
      new std::vector<std::string>{"0A",  "22",  "23",  "25", "27",    "2B",    "34",   "21",
                                   "427", "428", "42P", "54", "55000", "55006", "P0001"};
  return *starts;
}

bool Instantiate(Builder& builder, const StepKind& kind, const Given& given) {
  if (kind.most > 0 && builder.Uses(kind) >= kind.most) return false;
  const bool has_room = builder.HasRoom(2);
  // A search's opening must have every case, so it waits until there is room.
  if (kind.every_case && builder.Wants(kind.name) && !has_room &&
      builder.space().max_connections > 2)
    return false;
  if (!kind.every_case || !has_room || !builder.Draws(kind.name, 15))
    return Instance(builder, kind, given).Run(Shuffled(kind.cases));
  const int self = builder.connection();
  builder.SwitchTo(builder.NewConnection());
  for (const StepKind::Case& each : kind.cases) Instance(builder, kind, given).Run({&each});
  builder.Append(Disconnect(builder.connection()));
  builder.SwitchTo(self);
  return true;
}

std::optional<v1::Part> WriteOf(Builder& builder, const StepKind& kind, const v1::Table& table) {
  if (!kind.has_template()) return WriteByTrigger(builder, table, kind.name);
  std::optional<v1::Part> part;
  Instantiate(builder, kind, {.table = &table, .last = &part});
  return part;
}

v1::Place PlaceOf(Builder& builder, const StepKind& kind) {
  Slots slots(builder);
  v1::Place place;
  place.set_kind(kind.name);
  place.set_before(slots.Expand(kind.Text("before")));
  place.set_after(slots.Expand(kind.Text("after")));
  place.set_sqlstate(kind.Text("fails"));
  return place;
}

std::string Expand(Builder& builder, std::string_view text) { return Slots(builder).Expand(text); }

}  // namespace pgresidue
