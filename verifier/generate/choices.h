#pragma once

// What implementations of global temporary tables may do differently. Each choice is an experiment
// on tables and sessions of its own. It is run once to learn the server's answer, and then within
// scenarios, where the answer must be the same.

#include <functional>

#include "verifier/generate/space.h"

namespace pgresidue {

// What an experiment is made with.
struct Stage {
  const Dialect& dialect;
  std::string table;
  std::string other;
  int tag = 1;  // The first of four.
  int owner = 0;
  int visitor = 1;
};

struct Experiment {
  std::vector<v1::Step> steps;
  // The step whose outcome is the answer.
  int question = 0;
};

struct Choice {
  std::string_view name;
  // The steps as they go if the answer is `usual`. The one that asks has the kind "global-choice".
  std::function<std::vector<v1::Step>(const Stage& stage)> steps;
  std::string_view usual = "allowed";
  // For a step that reads: the answer if it finds no row. Any other step may be "refused".
  std::string_view if_empty;
  // Whether "waits" is an answer too.
  bool may_wait = false;

  Experiment Expecting(const Dialect::Answer& answer, const Stage& stage) const;
};

const std::vector<Choice>& AllChoices();

}  // namespace pgresidue
