#pragma once

#include "verifier/verdict/verdict.h"

namespace pgresidue {

// A KindRule.
Ruling RuleOnScripts(const v1::RunSpec& spec, const v1::JobResult& whole);

}  // namespace pgresidue
