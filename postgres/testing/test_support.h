#pragma once

// What the tests of provisioning share.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>

#include "base/files.h"
#include "base/guarded_folder.h"
#include "base/tools.h"
#include "postgres/client/psql.h"
#include "postgres/testing/testing.h"

namespace pgresidue {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// The value. An error ends the test, as an exception that shows it.
template <typename T>
T Must(absl::StatusOr<T> result) {
  return std::move(result).value();
}

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

template <typename T>
testing::AssertionResult Fails(const T& result, absl::StatusCode code, std::string_view words) {
  const absl::Status status = StatusOf(result);
  if (status.code() == code && status.message().find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "got " << status;
}

template <typename T>
testing::AssertionResult IsRefused(const T& result, std::string_view words) {
  return Fails(result, absl::StatusCode::kInvalidArgument, words);
}

inline bool Eventually(const std::function<bool()>& condition) {
  for (int attempt = 0; attempt < 3000; ++attempt) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

// The last line that a script prints, unaligned.
inline std::string Query(const Server& server, const std::string& sql,
                         std::string_view options = "") {
  return LastLines(
      Must(RunPsql(server, "\\t\n\\a\n" + sql, std::chrono::minutes(2), options)).output, 1);
}

inline void AddSetting(google::protobuf::RepeatedPtrField<v1::Setting>* settings, const char* name,
                       const char* value) {
  v1::Setting& setting = *settings->Add();
  setting.set_name(name);
  setting.set_value(value);
}

// Sets a variable of this process for as long as it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

// A test with a folder of its own, closed to other users, and a cache in it.
class FolderTest : public testing::Test {
 protected:
  std::filesystem::path At(std::string_view path) const { return folder_.path() / path; }

  void Write(std::string_view path, std::string_view content) const {
    ASSERT_TRUE(MakeFolders(At(path).parent_path()).ok());
    ASSERT_TRUE(WriteFile(At(path), content).ok());
  }

  std::string Read(std::string_view path) const { return Must(ReadFile(At(path))); }

  // Runs a script in the folder and returns what it prints, without the last line end.
  std::string Shell(const std::string& script) const {
    Program shell = {{"/bin/sh", "-ec", script}, CleanEnvironment(), folder_.path()};
    for (const std::string role : {"GIT_AUTHOR", "GIT_COMMITTER"}) {
      shell.environment[role + "_NAME"] = "test";
      shell.environment[role + "_EMAIL"] = "test@example.invalid";
    }
    return LastLines(Must(RunChecked(shell, script)), 1000);
  }

  const GuardedFolder folder_ = Must(GuardedFolder::Create("/tmp"));
  const std::filesystem::path cache_ = At("cache");
  RecordingReporter reporter_;
};

}  // namespace pgresidue
