// What a session reads, and the commits that this checks.

#include "absl/algorithm/container.h"
#include "verifier/model/interpreter.h"

namespace pgresidue {

bool Model::Interpreter::IsCheck() const {
  return absl::c_any_of(step_.parts(part_).effects(), [](const v1::Effect& effect) {
    return effect.has_read() || effect.has_measure();
  });
}

bool Model::Interpreter::CreditCommits(const std::string& name) {
  // A held cursor returns a copy from before the commit.
  if (world().Find(name)->scope() == v1::Table::SCOPE_CURSOR) return true;
  expectation_.commits_checked += std::exchange(session_.unchecked_commits, 0);
  expectation_.global_commits_checked += std::exchange(session_.global_unchecked_commits, 0);
  if (session_.just_emptied.erase(name) != 0) {
    ++(IsGlobal(*world().Find(name)) ? expectation_.global_deletions_observed
                                     : expectation_.local_deletions_observed);
  }
  return true;
}

Observation* Model::Interpreter::Observe(const std::string& name) {
  const v1::Table* table = Access(name);
  if (table == nullptr || step_.form() == v1::Step::FORM_BLOCK) return nullptr;
  if (step_.form() != v1::Step::FORM_CHECK && !StandsAlone()) return nullptr;
  return &expectation_.observations.emplace_back(
      Observation{.table = name, .global = IsGlobal(*table), .part = part_, .round = round_});
}

bool Model::Interpreter::Read(const v1::Read& read) {
  Observation* observation = Observe(read.table());
  if (observation == nullptr) return false;
  observation->rows = world().Rows(read.table(), read.descendants());
  observation->known = world().Knows(read.table(), read.descendants());
  observation->opaque = world().Find(read.table())->opaque();
  return !observation->known || CreditCommits(read.table());
}

bool Model::Interpreter::Measure(const v1::Measure& measure) {
  Observation* observation = Observe(measure.table());
  if (observation == nullptr) return false;
  observation->measure = measure;
  observation->rolled_back_rows = session_.reclaimed.contains(measure.table());
  return DeletesRows(*world().Find(measure.table())) && !world().Find(measure.table())->opaque() &&
         !session_.dirty.contains(measure.table());
}

}  // namespace pgresidue
