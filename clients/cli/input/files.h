#pragma once

// Reading the files that arguments name.

#include "base/files.h"
#include "base/text.h"
#include "base/tools.h"
#include "clients/cli/input/arguments.h"
#include "pgresidue/v1/run.pb.h"
#include "postgres/source/archive.h"
#include "report/saved_findings.h"

namespace pgresidue::cli {

// Adds the value's origin to an error.
template <typename Result>
absl::StatusOr<Result> At(const Value& value, absl::StatusOr<Result> result) {
  return result.ok() ? std::move(result) : value.Error(result.status().message());
}

// A folder, as pg_dump's directory format is, goes as a tar file.
inline absl::StatusOr<v1::File> Upload(const std::filesystem::path& path,
                                       std::size_t max_bytes = 15 << 20) {
  v1::File file;
  file.set_name(path.string());
  ASSIGN_OR_RETURN(*file.mutable_content(),
                   IsFolder(path) ? PackFolder(path, max_bytes) : ReadFile(path, max_bytes));
  return file;
}

inline absl::Status AddExpect(const Arguments& arguments, v1::RunSpec& spec) {
  for (const Value& value : arguments.All("expect")) {
    ASSIGN_OR_RETURN(*spec.add_expect_files(), At(value, Upload(value.Path())));
  }
  return absl::OkStatus();
}

inline absl::Status AddKnown(const Arguments& arguments,
                             google::protobuf::RepeatedPtrField<v1::KnownFinding>& known) {
  for (const Value& value : arguments.All("known")) {
    ASSIGN_OR_RETURN(const std::string json, At(value, ReadText(value.Path())));
    ASSIGN_OR_RETURN(const v1::KnownFindings file,
                     At(value, report::ParseKnownFindings(value.Path(), json)));
    known.MergeFrom(file.findings());
  }
  return absl::OkStatus();
}

}  // namespace pgresidue::cli
