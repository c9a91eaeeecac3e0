#include "report/names.h"

#include <map>

#include "absl/strings/str_join.h"
#include "report/format.h"
#include "report/rerun.h"

namespace pgresidue::report {

std::string AtCommit(const v1::Run& run) {
  return run.target().commit().empty() ? "" : " at " + run.target().commit().substr(0, 10);
}

std::string TargetName(const v1::Run& run) {
  const v1::ServerSpec& asked = run.spec().subject().target();
  // A title has the commit already.
  if (!run.named_target().empty()) return TargetForFilters(run) + AtCommit(run);
  if (run.has_target()) return run.target().title();
  if (asked.has_dsn()) return "a running server";
  return asked.has_source() || asked.has_install() ? asked.source() + asked.install() : "18";
}

std::string TargetForFilters(const v1::Run& run) {
  const v1::ServerSpec& target = run.spec().subject().target();
  if (!run.named_target().empty())
    return run.named_target() + (run.ref().empty() ? "" : "#" + run.ref());
  if (target.has_install()) return target.install();
  if (target.has_source()) return target.source();
  if (!target.has_dsn()) return "18";
  const auto host = target.dsn().parameters().find("host");
  return host == target.dsn().parameters().end() ? "localhost" : host->second;
}

bool HasNamedTarget(const v1::Run& run) {
  return !run.named_target().empty() || run.labels().contains("entry");
}

std::string TargetIdentity(const v1::Run& run) {
  std::string source = TargetForFilters(run);
  if (run.labels().contains("entry")) return run.labels().at("entry") + " (" + source + ")";
  if (!run.named_target().empty()) return source;
  v1::Run changes;
  v1::Subject& subject = *changes.mutable_spec()->mutable_subject() = run.spec().subject();
  subject.clear_target();
  subject.clear_baseline();
  subject.clear_base_ref();
  subject.clear_disposable();
  return source + TargetFlags(changes);
}

std::string StateOf(v1::FindingRecord::State state) {
  return EnumWord(v1::FindingRecord::State_Name(state));
}

std::string Labels(const v1::Run& run) {
  return absl::StrJoin(std::map(run.labels().begin(), run.labels().end()), " ",
                       absl::PairFormatter("="));
}

}  // namespace pgresidue::report
