#pragma once

// SQL that we did not write, for scenarios to be cut from.

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "verifier/corpus/statement.h"

namespace pgresidue {

// Their step kinds: a source tree's regression tests, those of them that a patch adds or changes,
// and a user's own files.
inline constexpr auto kCorpusKinds =
    std::to_array<std::string_view>({"source-tests", "patch-tests", "user-sql"});

// A file is parsed when it is first drawn. For one thread.
class Corpus {
 public:
  // Draws a number below its argument.
  using Draw = std::function<int(int)>;

  // A test that makes no table is left out. Excerpts are taken around `lines` of the text, from 1,
  // if there are any. Otherwise those about temporary tables come up more often, and `favoured`
  // ones.
  void Add(std::string_view kind, std::string name, std::string text, std::vector<int> lines = {},
           bool favoured = false);
  int CountFiles(std::string_view kind) const;
  // Of the files of this kind: how many statements can run, and how many there are.
  std::pair<int, int> CountStatements(std::string_view kind) const;

  // Up to `length` statements that follow each other in one file of the kind, which must have
  // one. Before them come the earlier statements that make and fill what they name. If the
  // kind has a statement whose source is `near`, the stretch includes it.
  std::vector<const CorpusStatement*> Excerpt(std::string_view kind, int length, const Draw& draw,
                                              std::string_view near = "") const;

 private:
  struct File {
    std::string kind;
    std::string name;
    std::string text;
    int weight = 0;
    std::vector<int> lines;
    mutable std::optional<std::vector<CorpusStatement>> statements;
    mutable int items = 0;

    const std::vector<CorpusStatement>& Statements() const;
  };

  std::vector<File> files_;
};

}  // namespace pgresidue
