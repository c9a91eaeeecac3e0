#pragma once

#include <string_view>

#include "absl/strings/str_split.h"
#include "verifier/shrink/features.h"

namespace pgresidue {

// A bug of PostgreSQL itself, told by what the server says and by the steps that it needs, never by
// a version. docs/stock-bugs.md has their repros.
struct StockBug {
  std::string_view seen;
  std::string_view features;  // Parted by spaces.
  std::string_view words;
  // It depends on the cluster's past, so that the same steps on the baseline tell nothing.
  bool erratic = false;
  // What it does depends on all that a page held, so that only a shrunk scenario can show that the
  // baseline lacks it.
  bool undefined = false;

  Features Needs() const { return absl::StrSplit(features, ' ', absl::SkipEmpty()); }
};

// Null if it is none that we know.
const StockBug* FindStockBug(const Counterexample& example);

}  // namespace pgresidue
