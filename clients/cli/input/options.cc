#include "clients/cli/input/options.h"

#include <algorithm>

#include "clients/cli/input/benchmark.h"

namespace pgresidue::cli {
namespace {

constexpr bool kRepeatable = true;
constexpr int kMany = 1000;

constexpr Option kPostgres = {"postgres", "SOURCE",
                              "A major version (default 18), folder, tarball or GIT_URL#REF"};
constexpr Option kDsn = {"dsn", "CONNINFO", "A running server, in libpq's syntax"};
constexpr Option kTarget = {"target", "NAME", "A target that the service's operator has named"};
constexpr Option kStrict = {"strict", "", "Make space-reclaimed fail the run"};
constexpr Option kKnown = {"known", "FILE", "Findings that do not fail the run", kRepeatable};
constexpr Option kExpect = {"expect", "FILE", "Changes of behaviour that the patch intends",
                            kRepeatable};
constexpr Option kSeed = {"seed", "N", "The seed (default: a random one)"};
constexpr Option kSkip = {"skip", "STEP|PROPERTY", "Leave out a step kind or a property",
                          kRepeatable};
constexpr Option kOnly = {"only", "STEP|PROPERTY", "Search only these, with what they need",
                          kRepeatable};
constexpr Option kTableKinds = {"table-kinds", "KINDS",
                                "local, global or local,global (default: all)", kRepeatable};
constexpr Option kVary = {"vary", "NAME=A,B", "A setting of the target that scenarios draw from",
                          kRepeatable};
constexpr Option kFingerprint = {"fingerprint", "PREFIX", "Only this finding of the file or run"};
constexpr Option kLcov = {"lcov", "FILE", "The counts of the changed lines, in lcov's format"};
constexpr Option kJobs = {"jobs", "N", "Search processes (default: one for each core, up to 8)"};
constexpr Option kVerbose = {"verbose", "", "Show every count, path and finding"};
constexpr Option kLabel = {"label", "KEY=VALUE", "Mark the run, to filter by later", kRepeatable};
constexpr Option kConfig = {"config", "FILE", "Read options from a file; flags win"};
constexpr Option kStateDir = {"state-dir", "DIR", "The store (default: ~/.local/state/pgresidue)"};

OptionGroup ReportOptions() {
  return {"Reports (- is standard output)",
          {{"junit", "FILE", "JUnit XML, for a CI system"},
           {"markdown", "FILE", "Markdown, for an issue or a job summary"},
           {"text", "FILE", "Plain text of 72 columns, for a mail"},
           {"html", "FILE", "One self-contained page"}}};
}

OptionGroup BenchmarkReportOptions() {
  return {"A benchmark's reports",
          {{"csv", "FILE", "A row for each cell"}, {"chart", "FILE", "A log-scale chart, as SVG"}}};
}

std::vector<Command> MakeCommands() {
  const OptionGroup common = {
      "Common",
      {{"server", "ADDRESS", "A service at unix:PATH or HOST:PORT (or PGRESIDUE_SERVER)"},
       {"tls-ca", "FILE", "Use TLS and trust this certificate (or PGRESIDUE_TLS_CA)"},
       kStateDir,
       {"json", "FILE", "Write the result as JSON; - is standard output"},
       kConfig}};
  const OptionGroup run = {
      "The run",
      {kTarget,
       {"ref", "REF", "With --target: this branch or tag of its repository"},
       kLabel,
       {"exclusive", "", "Run alone, not beside other runs of the store"},
       {"detach", "", "With --server: print the run's name and do not wait"},
       {"print-request", "", "Only print the run to create, as JSON for the API"},
       kVerbose}};
  const OptionGroup search = {
      "The search",
      {{"duration", "TIME", "Search time, such as 30s (the default), 5m or 1h"},
       {"scenarios", "N", "Run this many scenarios instead"},
       kSeed,
       {"shard", "I/N", "Run this share of the scenarios, for `runs merge`; needs --seed"},
       kJobs,
       kTableKinds,
       {"global-tables", "WHICH", "native or pgtt (default: all that the target has)"},
       {"dialect", "NAME=VALUE", "Fail unless global tables make this choice", kRepeatable},
       {"fail-fast", "", "Stop at the first finding that fails the run"},
       kStrict,
       kSkip,
       kOnly,
       kKnown,
       kExpect,
       {"require-skips", "", "Be inconclusive unless a commit is seen to skip a table"},
       kVary,
       {"sql", "FILE|DIR", "Put the statements of these psql scripts into the search", kRepeatable},
       {"regress", "", "Also run `make check` on both sides"}}};
  const OptionGroup replay = {"The replay", {kFingerprint, kStrict, kKnown, kExpect}};
  const OptionGroup coverage = {
      "Did it test the patch?",
      {{"coverage", "", "Count what differs from any baseline's source, or refuse the run"},
       {"require-coverage", "PERCENT", "Be inconclusive if fewer changed lines run"},
       {"cover", "FILE", "Count all of this file of the source instead", kRepeatable},
       kLcov,
       {"corpus", "FILE", "Start from the scenarios kept in this file, and keep new ones there"},
       {"no-steering", "", "Do not let coverage steer the search"}}};
  const OptionGroup mutate = {
      "The mutants",
      {{"budget", "TIME", "Time for all mutants (default 10m)"},
       {"duration", "TIME", "Search time for each (default 8s)"},
       {"fail-below", "SHARE", "Fail if a smaller share is killed, such as 0.8"},
       {"shard", "I/N", "Try this share of the mutants"},
       kSeed,
       kJobs,
       kTableKinds,
       kStrict,
       kSkip,
       kOnly,
       kVary,
       kKnown,
       kExpect}};
  const OptionGroup bisect = {
      "The range (default: the patches)",
      {{"good", "REF", "A commit of the git source that does not show the finding"},
       {"bad", "REF", "A later one that does (default: the source's own)"},
       kFingerprint}};
  const OptionGroup faults = {
      "The trials",
      {kPostgres,
       {"duration", "TIME", "Search time for each trial (default 30s)"},
       {"seed", "N", "The first seed (default: a random one)"},
       {"seeds", "N", "Seeds for each fault (default 1)"},
       kJobs,
       {"regress", "WHICH", "Regression tests to try too: all, on-commit (default) or none"},
       {"list", "", "Only list the faults"},
       kLabel}};
  const OptionGroup filter = {
      "Filters",
      {{"label", "KEY=VALUE", "Runs with this label", kRepeatable},
       {"verdict", "VERDICT", "Runs that are pass, fail or inconclusive"},
       {"target", "TARGET", "Runs of this named target, source, prefix or host"},
       {"since", "TIME", "Runs created since a date, a time or so long ago, such as 7d"},
       {"until", "TIME", "Runs created before it"},
       {"limit", "N", "At most this many (default 50; 0 is all)"}}};
  const OptionGroup serve = {
      "The service",
      {{"listen", "ADDRESS", "unix:PATH or HOST:PORT (default: STATE_DIR/socket)", kRepeatable},
       {"tls-cert", "FILE", "The certificate chain for TCP listeners"},
       {"tls-key", "FILE", "Its private key"},
       {"named-target", "NAME=FILE", "A target for runners, from a --config file", kRepeatable},
       {"allow-refs", "NAME=PATTERN", "Refs of a named target that runners may choose",
        kRepeatable},
       {"http", "HOST:PORT", "Also serve read-only pages there"},
       {"http-public", "", "Serve the pages without a token, and without needing TLS"},
       {"hide", "PATH", "Keep jobs from reading this, even within their inputs", kRepeatable},
       {"max-runs", "N", "Runs at work at once (default 1)"},
       {"max-queued", "N", "Runs that may wait (default 100)"},
       {"max-run-time", "TIME", "One run's time, building included (default 24h)"},
       {"max-run-memory", "SIZE", "One run's memory (default 8GB)"},
       {"max-run-disk", "SIZE", "What one run may write (default 20GB)"},
       {"keep-for", "TIME", "How long ended runs are kept (default 90d)"},
       {"max-store", "SIZE",
        "The size of the service's runs, past which old ones go (default 10GB)"},
       {"token-queued", "N", "Waiting runs of a runner's token (default: half of --max-queued)"},
       {"token-store", "SIZE", "The size of its runs (default: a quarter of --max-store)"},
       {"token-watchers", "N", "Watches of a reader's or runner's token (default 100)"},
       {"drain", "TIME", "How long runs may go on after SIGTERM (default 60s)"},
       kStateDir,
       kConfig}};
  const OptionGroup& subject = SubjectOptions();
  const OptionGroup reports = ReportOptions();
  const auto own = [](std::vector<Option> options) {
    return OptionGroup{"Options", std::move(options)};
  };
  const Option of_run = {"run", "RUN", "As this run saw it"};

  return {
      {"verify",
       "Search for violations and give a verdict",
       {subject, search, coverage, run, reports, common}},
      {"replay",
       "Run findings again, or check psql scripts and compare their results with the baseline's",
       {subject, replay, run, reports, common},
       {"FILE|RUN|FINGERPRINT", 1, 256}},
      {"mutate",
       "Search small wrong versions of the patch, and list those that survive",
       {subject, mutate, run, reports, common}},
      {"bisect",
       "Name the commit or patch with which a finding first shows",
       {subject, bisect, run, reports, common},
       {"FILE|RUN|FINGERPRINT", 1, 1}},
      {"shell",
       "Open psql on a new cluster of the target, or of a run's",
       {subject, own({{"baseline", "", "Start the baseline instead"}, kTarget}), common},
       {"RUN", 0, 1}},
      {"bench",
       "Measure the target's commit throughput against its baseline",
       {subject, BenchmarkOptions(), run, reports, BenchmarkReportOptions(), common}},
      {"cleanup",
       "Remove what killed runs left on a running server",
       {own({kDsn, kTarget}), common}},
      {"faults",
       "Try the verifier on each seeded fault, or on those named",
       {faults, common},
       {"FAULT", 0, kMany}},
      {"serve", "Run the long-lived service", {serve}},
      {"runs", "Stored runs"},
      {"runs list", "List runs, newest first", {filter, common}},
      {"runs show",
       "Show a run",
       {own({kVerbose, {"artifact", "NAME", "Print this artifact instead"}, kLcov}), reports,
        BenchmarkReportOptions(), common},
       {"RUN", 1, 1}},
      {"runs watch",
       "Follow a run, and exit with its verdict",
       {own({kVerbose}), reports, BenchmarkReportOptions(), common},
       {"RUN", 1, 1}},
      {"runs cancel", "Stop runs, keeping what they found", {common}, {"RUN", 1, kMany}},
      {"runs delete", "Delete runs that have ended", {common}, {"RUN", 1, kMany}},
      {"runs compare",
       "Show what is new, fixed or still there in the second run",
       {common},
       {"RUN", 2, 2}},
      {"runs merge",
       "Join shards, stored or in --json files, and exit with their verdict",
       {own({kLabel, kVerbose}), reports, common},
       {"RUN|FILE", 1, 10 * kMany}},
      {"findings", "Stored findings"},
      {"findings list",
       "List distinct findings",
       {filter,
        own({{"run", "RUN", "Only this run's"},
             {"state", "STATE", "Only open, known or fixed ones"}}),
        common}},
      {"findings show", "Show a finding in full", {own({of_run}), common}, {"FINGERPRINT", 1, 1}},
      {"findings accept",
       "Add findings to a known-findings file, or to a file of intended changes",
       {own({{"known", "FILE", "The known-findings file, which is created if need be"},
             {"expect", "FILE", "Instead, the file for `verify --expect`"},
             {"reason", "TEXT", "Why they are accepted"}}),
        common},
       {"FINGERPRINT", 1, kMany}},
      {"cache", "PostgreSQL builds on disk"},
      {"cache list", "List the cache", {common}},
      {"cache prune",
       "Remove what no run is using",
       {own({{"unused-for", "TIME", "Only what has been unused this long (default 30d)"},
             {"all", "", "However recently it was used"},
             {"dry-run", "", "Only show what would go"}}),
        common}},
      {"tokens", "Credentials for TCP listeners"},
      {"tokens create",
       "Make a token and print it, once",
       {own({{"role", "ROLE", "reader (default), runner or admin"}}), common},
       {"NAME", 1, 1}},
      {"tokens list", "List the tokens", {common}},
      {"tokens revoke", "Revoke a token", {common}, {"NAME", 1, 1}},
      {"info", "Show the service's version, limits and named targets", {common}},
  };
}

}  // namespace

const OptionGroup& SubjectOptions() {
  static const OptionGroup group = {
      "The server under test",
      {kPostgres,
       {"patch", "FILE|DIR", "A diff, mail or mbox, or a folder or archive of them", kRepeatable},
       {"no-patch", "", "Leave a version without the bloom gate"},
       {"gate", "", "Apply the bloom gate to the source, after any patches"},
       {"sanitize", "", "Build both sides with ASan and UBSan"},
       {"install", "PREFIX", "A server that is already built"},
       kDsn,
       {"disposable", "", "Let the run crash, load and write to a running server"},
       {"seeded-fault", "NAME", "The bloom gate with one of the faults of `faults --list`"},
       {"base", "REF", "The baseline is the merge base of this ref and the git source"},
       {"baseline-postgres", "SOURCE", "The baseline is this source"},
       {"baseline-install", "PREFIX", "The baseline is this built server"},
       {"baseline-dsn", "CONNINFO", "The baseline is this running server"},
       {"set", "NAME=VALUE", "A setting of the target alone", kRepeatable},
       {"set-both", "NAME=VALUE", "A setting of both servers", kRepeatable},
       {"configure-arg", "ARG", "An argument for configure", kRepeatable},
       {"initdb-arg", "ARG", "An argument for initdb", kRepeatable},
       {"extension", "SOURCE", "A PGXS extension: folder, tarball or GIT_URL#REF", kRepeatable},
       {"setup-sql", "FILE|DIR", "A psql script or a dump to run once in each new cluster",
        kRepeatable},
       {"session-sql", "SQL", "SQL that starts every session", kRepeatable},
       {"table-am", "NAME", "The access method of every table"}}};
  return group;
}

const Option* Command::Find(std::string_view option) const {
  for (const OptionGroup& group : groups) {
    const auto found = std::ranges::find(group.options, option, &Option::name);
    if (found != group.options.end()) return &*found;
  }
  return nullptr;
}

const std::vector<Command>& Commands() {
  static const std::vector<Command> commands = MakeCommands();
  return commands;
}

const Command& CommandNamed(std::string_view name) {
  return *std::ranges::find(Commands(), name, &Command::name);
}

}  // namespace pgresidue::cli
