#pragma once

// A finding as text for people.

#include <string>

#include "pgresidue/v1/finding.pb.h"

namespace pgresidue::report {

// How often a finding that comes and goes shows; empty for a steady one.
std::string Rate(const v1::Finding& finding);

// Whose a finding is, and whether it counts, in a few words.
std::string Standing(const v1::Finding& finding);

// A finding with its repro and log, or without.
std::string FindingInFull(const v1::Finding& finding);
std::string FindingInBrief(const v1::Finding& finding);
// The two results in two columns, with a mark where they differ.
std::string SideBySide(const v1::Difference& difference);

// One of a finding's other forms, in a line.
std::string OtherForm(const v1::Finding& form);

}  // namespace pgresidue::report
