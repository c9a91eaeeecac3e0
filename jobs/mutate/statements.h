#pragma once

// The statements in the functions of a C file, as far as the text alone tells. Pure.

#include <string>
#include <string_view>
#include <vector>

namespace pgresidue {

// The text with spaces in place of its comments, its literals and the preprocessor's lines.
std::string CodeOnly(std::string_view text);

struct CStatement {
  // "if", "while", "for" or "switch" for the head of one; empty for a statement with a semicolon.
  std::string keyword;
  size_t start = 0;
  // What is between a head's brackets, or else all before the semicolon.
  size_t from = 0;
  size_t to = 0;
  // Where its function's body starts, and the last word of the type that this returns.
  size_t function = 0;
  std::string returns;
};

// `code` is what CodeOnly() gives.
std::vector<CStatement> StatementsIn(std::string_view code);

}  // namespace pgresidue
