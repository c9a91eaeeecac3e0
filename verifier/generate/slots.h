#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "verifier/generate/builder.h"

namespace pgresidue {

// What the names in one use of a template stand for. A mistake in a template aborts the program; a
// test uses every case. A value.
class Slots {
 public:
  explicit Slots(Builder& builder) : builder_(&builder) {}

  void Bind(const std::string& name, const v1::Table& table) { tables_[name] = table; }
  void Bind(const std::string& name, std::string text) { texts_[name] = std::move(text); }
  // Runs a `let` line. False if the scenario has nothing that fits.
  bool Let(std::string_view line);
  // Whether all conditions of a `when` line hold.
  bool Hold(std::string_view conditions);

  // The text with each ${...} filled in. `tables` gets the tables that it names.
  std::string Expand(std::string_view text, std::vector<std::string>* tables = nullptr);
  // The effects of a `does` line.
  std::vector<v1::Effect> Effects(std::string_view line);

  // Null if the name stands for no table.
  const v1::Table* FindTable(std::string_view name) const;
  const v1::Table& Table(std::string_view name) const;
  // A name that starts with "tag" and is not bound gets one new tag of the table `t`.
  v1::Range Tags(std::string_view name);
  // Likewise, one that starts with "name" gets an unused name.
  std::string Text(std::string_view name);

 private:
  using Words = std::vector<std::string>;

  // In slots.cc.
  std::string Value(std::string_view name, std::vector<std::string>* tables);
  std::optional<v1::Table> FindOrMake(const std::string& source, const Words& words);
  v1::Table WithTraits(v1::Table table, const Words& traits);
  std::optional<int> Row(const v1::Table& table, bool or_insert);
  // In conditions.cc.
  bool Holds(std::string_view condition);
  bool Fits(const v1::Table& table, std::string_view filter) const;
  // In effects.cc.
  v1::Effect Effect(const Words& words);

  Builder* builder_;
  std::map<std::string, v1::Table, std::less<>> tables_;
  std::map<std::string, v1::Range, std::less<>> tags_;
  std::map<std::string, std::string, std::less<>> texts_;
};

}  // namespace pgresidue
