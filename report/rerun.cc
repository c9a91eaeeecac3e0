#include "report/rerun.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "report/format.h"

namespace pgresidue::report {
namespace {

class CommandLine {
 public:
  void Switch(std::string_view option, bool on) {
    if (on) absl::StrAppend(&text_, " --", option);
  }
  void Add(std::string_view option, std::string_view value) {
    if (value.empty()) return;
    absl::StrAppend(&text_, " --", option, value.starts_with('-') ? "=" : " ", ShellWord(value));
  }
  template <typename Values>
  void AddEach(std::string_view option, const Values& values) {
    for (const std::string& value : values) Add(option, value);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string Conninfo(const v1::Connection& connection) {
  const std::map<std::string, std::string> sorted(connection.parameters().begin(),
                                                  connection.parameters().end());
  return absl::StrJoin(sorted, " ", [](std::string* out, const auto& parameter) {
    const std::string& value = parameter.second;
    const char* quote =
        value.empty() || value.find_first_of(" \t\n") != std::string::npos ? "'" : "";
    absl::StrAppend(out, parameter.first, "=", quote,
                    absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"'", "\\'"}}), quote);
  });
}

void AddServer(const std::string& prefix, const v1::ServerSpec& server, CommandLine& line) {
  line.Add(prefix + "postgres", server.source());
  line.Add(prefix + "install", server.install());
  line.Add(prefix + "dsn", Conninfo(server.dsn()));
}

void AddSubject(const v1::Subject& subject, CommandLine& line) {
  AddServer("", subject.target(), line);
  for (const v1::Patch& patch : subject.patches()) {
    line.Add("patch", patch.has_file() ? patch.file().name() : patch.path());
  }
  line.Switch("no-patch", subject.no_patch());
  line.Switch("gate", subject.gate());
  line.Switch("sanitize", subject.sanitize());
  line.Add("base", subject.base_ref());
  AddServer("baseline-", subject.baseline(), line);
  std::string fault = subject.seeded_faults() ? "none" : "";
  for (const v1::Setting& setting : subject.target_settings()) {
    if (subject.seeded_faults() && setting.name() == "seeded_fault") {
      fault = setting.value();
    } else {
      line.Add("set", setting.name() + "=" + setting.value());
    }
  }
  line.Add("seeded-fault", fault);
  for (const v1::Setting& setting : subject.shared_settings()) {
    line.Add("set-both", setting.name() + "=" + setting.value());
  }
  line.AddEach("configure-arg", subject.configure_args());
  line.AddEach("initdb-arg", subject.initdb_args());
  line.AddEach("extension", subject.extensions());
  for (const v1::File& file : subject.setup_sql()) line.Add("setup-sql", file.name());
  line.AddEach("session-sql", subject.session_sql());
  line.Add("table-am", subject.table_am());
  line.Switch("disposable", subject.disposable());
}

void AddServers(const v1::Run& run, CommandLine& line) {
  line.Add("target", run.named_target());
  line.Add("ref", run.ref());
  if (run.named_target().empty()) AddSubject(run.spec().subject(), line);
}

void AddSearch(const v1::Verification& search, CommandLine& line) {
  line.Add("table-kinds", absl::StrJoin(search.table_kinds(), ","));
  line.Add("global-tables", search.global_tables());
  for (const v1::Setting& pin : search.dialect())
    line.Add("dialect", pin.name() + "=" + pin.value());
  line.AddEach("skip", search.skip());
  line.AddEach("only", search.only());
  for (const v1::File& file : search.sql()) line.Add("sql", file.name());
  line.Add("corpus", search.corpus().name());
  line.Switch("no-steering", search.no_steering());
  line.Switch("coverage", search.coverage());
  line.AddEach("cover", search.cover_files());
  if (search.require_coverage() > 0)
    line.Add("require-coverage", absl::StrCat(search.require_coverage()));
  for (const v1::VariedSetting& setting : search.vary()) {
    line.Add("vary", setting.name() + "=" + absl::StrJoin(setting.values(), ","));
  }
  line.Switch("fail-fast", search.fail_fast());
  line.Switch("strict", search.strict());
  line.Switch("require-skips", search.require_skips());
  line.Switch("regress", search.regress());
  if (search.jobs() > 0) line.Add("jobs", absl::StrCat(search.jobs()));
  if (search.has_shard()) {
    line.Add("shard", absl::StrCat(search.shard().index(), "/", search.shard().count()));
  }
  if (search.has_scenarios()) line.Add("scenarios", absl::StrCat(search.scenarios()));
  if (search.has_duration_seconds()) {
    line.Add("duration", absl::FormatDuration(absl::Seconds(search.duration_seconds())));
  }
}

// Variants that the command line made are every combination of their settings' values.
void AddVariants(const v1::Benchmark& benchmark, CommandLine& line) {
  std::map<std::string, std::vector<std::string>> values;
  for (const v1::BenchmarkVariant& variant : benchmark.variants()) {
    for (const v1::Setting& setting : variant.settings()) {
      std::vector<std::string>& seen = values[setting.name()];
      if (std::ranges::count(seen, setting.value()) == 0) seen.push_back(setting.value());
    }
  }
  for (const auto& [name, each] : values) line.Add("vary", name + "=" + absl::StrJoin(each, ","));
}

void AddBenchmark(const v1::Benchmark& benchmark, CommandLine& line) {
  line.Add("preset", benchmark.preset());
  line.Add("workload", absl::StrJoin(benchmark.workloads(), ","));
  line.Add("script", benchmark.script().name());
  line.Add("tables", absl::StrJoin(benchmark.tables(), ","));
  line.Add("table-kinds", absl::StrJoin(benchmark.table_kinds(), ","));
  line.Switch("indexes", benchmark.indexes());
  if (benchmark.has_touched()) line.Add("touched", absl::StrCat(benchmark.touched()));
  AddVariants(benchmark, line);
  line.Switch("limit", benchmark.limit());
  if (benchmark.has_rounds()) line.Add("rounds", absl::StrCat(benchmark.rounds()));
  if (benchmark.has_round_seconds())
    line.Add("round-time", absl::StrCat(benchmark.round_seconds(), "s"));
  line.Add("data-dir", benchmark.data_dir());
  line.Switch("no-pin", benchmark.no_pin());
  if (benchmark.has_fail_below()) line.Add("fail-below", absl::StrCat(benchmark.fail_below()));
}

}  // namespace

std::string TargetFlags(const v1::Run& run) {
  CommandLine line;
  AddServers(run, line);
  return line.text();
}

std::string RerunCommand(const v1::Run& run, const CallerFlags& caller) {
  if (!run.spec().has_verification() && !run.spec().has_benchmark()) return "";
  CommandLine line;
  line.Add("server", caller.server);
  line.Add("tls-ca", caller.tls_ca);
  AddServers(run, line);
  if (run.spec().has_benchmark()) {
    AddBenchmark(run.spec().benchmark(), line);
    return "pgresidue bench" + line.text();
  }
  line.AddEach("known", caller.known);
  line.AddEach("expect", caller.expect);
  AddSearch(run.spec().verification(), line);
  line.Add("seed", absl::StrCat(run.seed()));
  const bool lacks_known = !run.spec().verification().known().empty() && caller.known.empty();
  const bool lacks_expect = !run.spec().verification().intended().empty() && caller.expect.empty();
  return absl::StrCat("pgresidue verify", line.text(),
                      lacks_known ? "  # and its --known files" : "",
                      lacks_expect ? "  # and its --expect files" : "");
}

}  // namespace pgresidue::report
