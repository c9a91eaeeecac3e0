#pragma once

// Builders of effects, and the plainest SQL for each. Step kinds and the shrinker share them.

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "pgresidue/v1/scenario.pb.h"

namespace pgresidue {

// Starts the name of everything that a scenario creates.
inline constexpr std::string_view kNamePrefix = "pgr_";

v1::Range Span(int first, int count = 1);

namespace effect {
v1::Effect Create(const v1::Table& table);
v1::Effect Define(std::string_view name, const std::vector<std::string>& depends_on = {});
v1::Effect Drop(std::string_view name);
v1::Effect Exists(std::string_view name);
v1::Effect Need(v1::Need::Condition condition, std::string_view name = "",
                std::string_view other = "");
v1::Effect HasRow(std::string_view table, int tag);
v1::Effect Add(std::string_view table, int tag, int count = 1);
v1::Effect AddAtCommit(std::string_view table, int tag);
v1::Effect Remove(std::string_view table, int tag);
v1::Effect RemoveAll(std::string_view table);
v1::Effect Read(std::string_view table);
v1::Effect Link(std::string_view table, std::string_view other, bool foreign_key, bool remove);
v1::Effect Control(v1::Control::Command command, std::string_view savepoint = "");
// The same, done by PL/pgSQL.
v1::Effect Procedural(v1::Control::Command command, std::string_view savepoint = "");
v1::Effect Fail(std::string_view sqlstate);
v1::Effect FailAtCommit(std::string_view sqlstate);
// An error that the right server may or may not raise.
v1::Effect MayFail(std::string_view sqlstate);
v1::Effect MayWarn();
v1::Effect Forget(std::string_view table);
v1::Effect Arm();
}  // namespace effect

v1::Part MakePart(std::string_view kind, std::string sql,
                  std::initializer_list<v1::Effect> effects = {});
v1::Step MakeStep(const std::vector<v1::Part>& parts, v1::Step::Form form = v1::Step::FORM_QUERY);

// " ON COMMIT DELETE ROWS" and the like, between the storage parameters and the tablespace. Empty
// for a plain local table that preserves its rows.
std::string OnCommitClause(const v1::Table& table);
// The type of the second column, note, which decides whether there is a TOAST table.
std::string_view NoteType(const v1::Table& table);
// "FOR VALUES FROM ... TO ..."
std::string BoundsClause(const v1::Range& bounds);

v1::Part CopyIn(std::string_view table, int tag, int count);
v1::Part CopyOut(std::string_view table);

// Starts the folder name by which a session asks our clusters' preloaded library for a failure.
inline constexpr std::string_view kFailurePath = "pgresidue/fail/";
// Makes the `ordinal`th such call of the session's next round trip fail.
v1::Part ArmFailure(std::string_view kind, std::string_view call, int ordinal);
bool ArmsFailure(const v1::Step& step);

// For the steps of several sessions.
v1::Step On(int connection, const v1::Part& part);
v1::Step Disconnect(int connection);

namespace plain {
v1::Part CreateTable(const v1::Table& table);
v1::Part DropTable(std::string_view table);
v1::Part Insert(std::string_view table, int tag, int count = 1);
v1::Part Delete(std::string_view table, int tag);
v1::Part DeleteAll(std::string_view table);
v1::Part Select(std::string_view table);
v1::Part Control(const v1::Control& control);
v1::Part Control(v1::Control::Command command, std::string_view savepoint = "");

// Whether parts of this kind come from the functions above.
bool IsPlain(std::string_view kind);
}  // namespace plain

}  // namespace pgresidue
