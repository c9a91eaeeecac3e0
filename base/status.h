#pragma once

// Errors are absl::Status throughout. INVALID_ARGUMENT means that the user's input is wrong (exit
// code 2), CANCELLED that a stop was requested, and any other code that the machine or a
// connection failed (inconclusive). The message names the cause and is shown to the user.

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                           \
  do {                                                        \
    if (absl::Status status_ = (expression); !status_.ok()) { \
      return status_;                                         \
    }                                                         \
  } while (false)

#define PGRESIDUE_PASTE_EXPANDED(a, b) a##b
#define PGRESIDUE_PASTE(a, b) PGRESIDUE_PASTE_EXPANDED(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define PGRESIDUE_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                  \
  if (!result.ok()) return std::move(result).status();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  PGRESIDUE_ASSIGN_OR_RETURN(PGRESIDUE_PASTE(result_, __LINE__), target, expression)
