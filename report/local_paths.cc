#include "report/local_paths.h"

#include <filesystem>
#include <map>

#include "absl/strings/str_replace.h"
#include "re2/re2.h"

namespace pgresidue::report {
namespace {

bool IsLocal(std::string_view path) { return path.starts_with('/') && !path.starts_with("/usr/"); }

// A ref after "#" may have slashes of its own.
std::string OwnName(const std::string& path) {
  if (!IsLocal(path)) return path;
  const std::size_t ref = std::min(path.find('#'), path.size());
  const std::filesystem::path folder =
      (std::filesystem::path(path.substr(0, ref)) / "").parent_path();
  return "./" + folder.filename().string() + path.substr(ref);
}

class Shortener {
 public:
  // For a field that is a path, which may have spaces. Later texts may quote it.
  void Path(std::string& path) {
    if (IsLocal(path)) path = known_[path] = OwnName(path);
  }

  void Text(std::string& text) const {
    static const RE2 path(
        R"re((^|[\s"'=(])/(?:tmp|home|root|var|dev/shm|mnt|srv|opt|run|Users)/(?:[^\s/"']+/)*)re");
    absl::StrReplaceAll(known_, &text);
    RE2::GlobalReplace(&text, path, R"(\1./)");
  }

  void Server(v1::ServerSpec& server) {
    if (server.has_source()) Path(*server.mutable_source());
    if (server.has_install()) Path(*server.mutable_install());
    if (!server.has_dsn()) return;
    for (auto& [keyword, value] : *server.mutable_dsn()->mutable_parameters()) Path(value);
  }

  void Server(v1::ServerDescription& server) {
    Path(*server.mutable_install());
    Path(*server.mutable_source());
    Text(*server.mutable_source());
    for (v1::AppliedPatch& patch : *server.mutable_patches()) Path(*patch.mutable_name());
    Text(*server.mutable_title());
  }

 private:
  std::map<std::string, std::string> known_;
};

}  // namespace

v1::Run WithoutLocalPaths(v1::Run run) {
  Shortener shorten;
  v1::RunSpec& spec = *run.mutable_spec();
  v1::Subject& subject = *spec.mutable_subject();
  shorten.Server(*subject.mutable_target());
  shorten.Server(*subject.mutable_baseline());
  for (v1::Patch& patch : *subject.mutable_patches())
    shorten.Path(patch.has_file() ? *patch.mutable_file()->mutable_name() : *patch.mutable_path());
  for (v1::File& file : *subject.mutable_setup_sql()) shorten.Path(*file.mutable_name());
  if (run.spec().has_verification()) {
    for (v1::File& file : *run.mutable_spec()->mutable_verification()->mutable_sql())
      shorten.Path(*file.mutable_name());
  }
  if (spec.verification().has_corpus())
    shorten.Path(*spec.mutable_verification()->mutable_corpus()->mutable_name());
  for (std::string& extension : *subject.mutable_extensions()) shorten.Path(extension);
  if (spec.has_benchmark()) shorten.Path(*spec.mutable_benchmark()->mutable_data_dir());
  if (spec.benchmark().has_script())
    shorten.Path(*spec.mutable_benchmark()->mutable_script()->mutable_name());
  v1::ScriptReplay replay = spec.script_replay();
  for (v1::File& file : *replay.mutable_workload()->mutable_scripts())
    shorten.Path(*file.mutable_name());
  for (v1::File& file : *replay.mutable_workload()->mutable_included())
    shorten.Path(*file.mutable_name());
  if (run.has_target()) shorten.Server(*run.mutable_target());
  if (run.has_baseline()) shorten.Server(*run.mutable_baseline());

  shorten.Text(*run.mutable_reason());
  shorten.Text(*run.mutable_evidence()->mutable_shortfall());
  for (std::string& notice : *run.mutable_notices()) shorten.Text(notice);
  for (v1::Finding& finding : *run.mutable_findings()) {
    shorten.Text(*finding.mutable_summary());
    shorten.Text(*finding.mutable_server_log());
    for (std::string& frame : *finding.mutable_backtrace()) shorten.Text(frame);
  }
  return run;
}

// The reader has no use for the sender's service.
CallerFlags WithoutLocalPaths(CallerFlags flags) {
  if (flags.server.starts_with("unix:")) flags.server.clear();
  flags.tls_ca = OwnName(flags.tls_ca);
  for (std::string& file : flags.known) file = OwnName(file);
  for (std::string& file : flags.expect) file = OwnName(file);
  return flags;
}

}  // namespace pgresidue::report
