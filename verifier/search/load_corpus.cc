#include "verifier/search/load_corpus.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text.h"
#include "base/tools.h"
#include "postgres/cluster/cluster.h"
#include "postgres/source/source.h"
#include "re2/re2.h"
#include "verifier/model/model.h"
#include "verifier/scenario/parts.h"

namespace pgresidue {
namespace {

namespace fs = std::filesystem;

// Empty unless we built the side.
fs::path OwnTests(const Side* side) {
  if (side == nullptr || side->plan() == nullptr) return {};
  for (const CacheEntry& entry : side->plan()->in_use) {
    if (IsFolder(entry.path() / "regress/sql")) return entry.path() / "regress/sql";
  }
  return {};
}

// The comparison is by behaviour, so another release's tests serve where its own cannot be had.
absl::StatusOr<Source> NearestRelease(const Plan& plan, Reporter& reporter) {
  constexpr int kPerMajor = 10'000;
  const int major =
      LeadingNumber(plan.target.settings.at("server_version_num").c_str()) / kPerMajor;
  absl::StatusOr<Source> source = GetSource(absl::StrCat(major), plan.cache, reporter);
  if (source.ok() || absl::IsCancelled(source.status())) return source;
  return GetSource(major <= 16 ? "15" : "18", plan.cache, reporter);
}

std::vector<int> LinesAdded(std::string_view before, std::string_view after) {
  const std::set<std::string_view> old_lines = absl::StrSplit(before, '\n');
  std::vector<int> added;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(after, '\n')) {
    if (++number; !old_lines.contains(line)) added.push_back(number);
  }
  return added;
}

// Words by which a test shows that it is about the changed code: the changed functions, which SQL
// may call by name, and the catalogs in their names.
std::set<std::string> TopicsOfChange(const Side& target) {
  static const RE2 catalog(R"((pg_[a-z_]{6,}))", RE2::Latin1);
  std::set<std::string> topics;
  if (target.changes() == nullptr) return topics;
  for (const ChangedFile& file : *target.changes()) {
    for (const auto& [name, interest] : FunctionsOfInterest(file.text, file.lines)) {
      if (interest != Interest::kChanged) continue;
      if (absl::StrContains(name, '_')) topics.insert(name);
      if (std::string named; RE2::PartialMatch(name, catalog, &named)) topics.insert(named);
    }
  }
  return topics;
}

// Adds the tests, and returns words for them.
absl::StatusOr<std::string> AddTests(const Plan& plan, Reporter& reporter, Corpus& corpus) {
  fs::path tests = OwnTests(plan.sides.target.get());
  const fs::path unpatched = tests.empty() ? "" : OwnTests(plan.sides.baseline.get());
  std::string whose = "the target's source";
  std::optional<Source> release;
  if (tests.empty()) {
    ASSIGN_OR_RETURN(release, NearestRelease(plan, reporter));
    tests = release->root / "src/test/regress/sql";
    whose = release->origin;
  }
  const std::set<std::string> topics = TopicsOfChange(*plan.sides.target);
  for (const fs::path& file : ListFolder(tests)) {
    const std::string text = ReadFile(file).value_or("");
    // A few tests are in other encodings, which a scenario cannot hold.
    if (file.extension() != ".sql" || ValidUtf8(text) != text) continue;
    // The baseline can judge only the tests that it passes.
    const std::string shared =
        unpatched.empty() ? text : ValidUtf8(ReadFile(unpatched / file.filename()).value_or(""));
    if (shared != text) corpus.Add("patch-tests", file.filename(), text, LinesAdded(shared, text));
    const bool names_change = std::ranges::any_of(
        topics, [&](const std::string& topic) { return absl::StrContains(shared, topic); });
    corpus.Add("source-tests", file.filename(), shared, {}, names_change);
  }
  const int changed = corpus.CountFiles("patch-tests");
  return absl::StrCat(
      corpus.CountFiles("source-tests"), " regression tests of ", whose,
      changed == 0 ? "" : absl::StrCat(", and ", changed, " that the patch adds or changes"));
}

absl::StatusOr<std::string> AddUserFiles(const v1::Verification& options, Corpus& corpus) {
  for (const v1::File& file : options.sql()) {
    const absl::StatusOr<std::string> text = DecodeText(file.content());
    if (!text.ok() || ValidUtf8(*text) != *text)
      return absl::InvalidArgumentError("--sql " + file.name() + " is neither UTF-8 nor UTF-16");
    corpus.Add("user-sql", file.name(), WithUnixLineEnds(*text));
  }
  const auto [usable, all] = corpus.CountStatements("user-sql");
  if (usable == 0) {
    return absl::InvalidArgumentError(
        "--sql has no statement that a search may run: it leaves out psql's commands and "
        "variables, "
        "and what reaches beyond one database");
  }
  return absl::StrCat(usable, " of the ", all, " statements of --sql");
}

// Why the server cannot give a scenario a database of its own; empty if it can.
absl::StatusOr<std::string> WhyNoDatabase(Executor& target) {
  ScenarioServer& server = target.server();
  if (std::string why = WhyForbidden(*FindKind("user-sql"), server.access()); !why.empty())
    return why;
  if (server.is_private()) return "";
  absl::Status status = server.EnterOwnDatabase();
  if (status.ok()) status = server.OpenSession(/*loads_extension=*/false).status();
  server.LeaveOwnDatabase();
  if (absl::IsCancelled(status)) return status;
  return std::string(status.message());
}

}  // namespace

absl::Status LoadCorpus(Executor& target, Plan& plan, Reporter& reporter) {
  SearchSpace& space = plan.target.space;
  v1::Evidence& evidence = plan.target.evidence;
  const auto corpus = std::make_shared<Corpus>();
  std::vector<std::string> words;
  ASSIGN_OR_RETURN(const std::string why_not, WhyNoDatabase(target));
  if (!plan.options.sql().empty()) {
    if (!why_not.empty())
      return absl::InvalidArgumentError("--sql cannot run on this server: " + why_not);
    ASSIGN_OR_RETURN(words.emplace_back(), AddUserFiles(plan.options, *corpus));
  }
  const bool has_native = std::ranges::any_of(space.dialects, &Dialect::native);
  if (!plan.cache.empty() && (space.local_tables || has_native) &&
      (space.kinds.contains("source-tests") || space.kinds.contains("patch-tests"))) {
    const absl::StatusOr<std::string> tests =
        why_not.empty() ? AddTests(plan, reporter, *corpus) : absl::UnavailableError(why_not);
    if (absl::IsCancelled(tests.status())) return tests.status();
    if (tests.ok()) {
      words.push_back(*tests);
    } else {
      (*evidence.mutable_ruled_out())["source-tests"] = tests.status().message();
    }
  }
  for (const std::string_view kind : kCorpusKinds) {
    if (corpus->CountFiles(kind) == 0) space.kinds.erase(std::string(kind));
  }
  space.corpus = corpus;
  evidence.set_corpus(absl::StrJoin(words, "; "));
  return absl::OkStatus();
}

}  // namespace pgresidue
