#include "verifier/triage/attribution.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "verifier/verdict/known.h"

namespace pgresidue {
namespace {

Counterexample Rows(int step, const std::string& table, const std::string& seen = "1 row (id 1)") {
  Counterexample example{
      .violation = {
          .property = "empty-after-commit", .step = step, .observation = 0, .seen = seen}};
  example.prediction.steps.emplace_back().observations.push_back({.table = table});
  return example;
}

Counterexample Other(std::string_view property, int step, const std::string& symptom,
                     Moment moment = Moment::kStep) {
  return {.violation = {.property = property, .step = step, .symptom = symptom, .moment = moment}};
}

TEST(Attribute, NeedsTheSameWrongResultOrNoneUpToIt) {
  const Counterexample error = Other("same-outcome", 5, "XX000 one");
  const Counterexample crash = Other("no-crash", 5, "signal 11");
  const Counterexample note = Other("space-reclaimed", 2, "the heap");
  struct Row {
    Counterexample ours;
    std::vector<Counterexample> theirs;
    v1::Origin origin;
    std::string reason;
  };
  const std::vector<Row> rows = {
      {Rows(5, "a"), {}, v1::ORIGIN_PATCH},
      {Rows(5, "a"), {Rows(5, "a")}, v1::ORIGIN_BASELINE},
      {Rows(5, "a"), {Rows(5, "b")}, v1::ORIGIN_UNKNOWN, "in another way"},
      {Rows(5, "a"), {Rows(5, "a", "1 row (id 2)")}, v1::ORIGIN_UNKNOWN, "in another way"},
      {Rows(5, "a"), {Rows(3, "a")}, v1::ORIGIN_UNKNOWN, "before it gets there"},
      {Rows(5, "a"), {note}, v1::ORIGIN_PATCH},
      {Other("space-reclaimed", 5, "the heap"), {note}, v1::ORIGIN_UNKNOWN, "before"},
      {error, {error}, v1::ORIGIN_BASELINE},
      {error, {Other("same-outcome", 5, "XX000 other")}, v1::ORIGIN_UNKNOWN, "in another way"},
      {error, {Other("no-crash", 5, "signal 11", Moment::kTidying)}, v1::ORIGIN_PATCH},
      {crash, {Other("no-crash", 5, "hang")}, v1::ORIGIN_UNKNOWN, "in another way"},
      {crash, {Rows(2, "a"), crash}, v1::ORIGIN_BASELINE},
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    const Attribution attribution = Attribute(rows[i].ours, rows[i].theirs);
    EXPECT_EQ(attribution.origin, rows[i].origin) << "row " << i;
    EXPECT_EQ(attribution.incomparable(), !rows[i].reason.empty()) << "row " << i;
    EXPECT_THAT(attribution.reason, testing::HasSubstr(rows[i].reason)) << "row " << i;
  }
}

TEST(FindKnown, AnEntryCoversAFindingUnderAnyOfItsNames) {
  KnownList known;
  known.Add()->set_fingerprint("other");
  known.Add()->set_fingerprint("former");
  v1::Finding finding;
  finding.set_fingerprint("present");
  EXPECT_EQ(FindKnown(known, finding), nullptr);
  finding.add_former_fingerprints("former");
  EXPECT_EQ(FindKnown(known, finding), &known[1]);
}

TEST(FindKnown, WhatWasAcceptedAsAnothersBugDoesNotCoverThePatchs) {
  const auto covers = [](v1::Origin listed, v1::Origin found) {
    KnownList known;
    known.Add()->set_fingerprint("same");
    known[0].set_origin(listed);
    v1::Finding finding;
    finding.set_fingerprint("same");
    finding.set_origin(found);
    return FindKnown(known, finding) != nullptr;
  };
  for (const v1::Origin anothers : {v1::ORIGIN_BASELINE, v1::ORIGIN_UNKNOWN}) {
    EXPECT_FALSE(covers(anothers, v1::ORIGIN_PATCH)) << anothers;
    EXPECT_TRUE(covers(anothers, anothers)) << anothers;
  }
  EXPECT_TRUE(covers(v1::ORIGIN_PATCH, v1::ORIGIN_PATCH));
  EXPECT_TRUE(covers(v1::ORIGIN_UNSPECIFIED, v1::ORIGIN_PATCH));
}

}  // namespace
}  // namespace pgresidue
