#pragma once

// Changes of behaviour that a patch means to make. All here is pure.

#include <optional>

#include "base/status.h"
#include "verifier/shrink/features.h"

namespace pgresidue {

using IntendedList = google::protobuf::RepeatedPtrField<v1::IntendedChange>;

// INVALID_ARGUMENT for too many, or for one that lacks a field or could never apply. `field` starts
// the message.
absl::Status ValidateIntended(std::string_view field, const IntendedList& changes);

// What a shrunk counterexample shows, with "*" for the names and tags that differ from one scenario
// to the next. Nothing for a crash or hang.
std::optional<v1::IntendedChange> ChangeOf(const Counterexample& minimal);

// The number, from 1, of the first change that allows it; 0 if none does.
int FindIntended(const IntendedList& changes, const Counterexample& minimal);

}  // namespace pgresidue
