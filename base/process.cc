#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/stop.h"

namespace pgresidue {

absl::StatusOr<ProcessResult> RunProcess(const Program& program, const ProcessOptions& options) {
  if (StopRequested()) return absl::CancelledError("stopped");
  const auto deadline = std::chrono::steady_clock::now() + options.timeout;
  const int input = memfd_create("input", MFD_CLOEXEC);
  std::array<int, 2> output = {-1, -1};
  std::array<int, 2> errors = {-1, -1};
  const absl::Cleanup closer = [&] {
    for (const int descriptor : {input, output[0], output[1], errors[0], errors[1]}) {
      if (descriptor >= 0) close(descriptor);
    }
  };
  if (input < 0 || pipe2(output.data(), O_CLOEXEC) != 0 || pipe2(errors.data(), O_CLOEXEC) != 0) {
    return absl::UnavailableError(absl::StrCat("cannot make a pipe: ", std::strerror(errno)));
  }
  RETURN_IF_ERROR(WriteAll(input, options.input));
  lseek(input, 0, SEEK_SET);
  ASSIGN_OR_RETURN(Supervised process,
                   Supervised::Start(program, input, output[1],
                                     options.separate_errors ? errors[1] : output[1]));
  close(std::exchange(output[1], -1));
  close(std::exchange(errors[1], -1));

  ProcessResult result;
  std::array<pollfd, 2> streams = {pollfd{output[0], POLLIN}, pollfd{errors[0], POLLIN}};
  std::array<char, 65536> buffer;
  constexpr std::chrono::milliseconds kInterval(50);
  auto silent_since = std::chrono::steady_clock::now();
  while (!result.timed_out && !result.output_overflowed) {
    if (StopRequested()) return absl::CancelledError("stopped");
    if (streams[0].fd < 0 && streams[1].fd < 0) {
      if (const std::optional<int> exit_code = process.Wait(kInterval)) {
        result.exit_code = *exit_code;
        return result;
      }
    } else if (poll(streams.data(), streams.size(), kInterval.count()) > 0) {
      silent_since = std::chrono::steady_clock::now();
      for (pollfd& stream : streams) {
        if (stream.revents == 0) continue;
        const ssize_t count = read(stream.fd, buffer.data(), buffer.size());
        if (count == 0) stream.fd = -1;
        if (count <= 0) continue;
        const bool is_output = stream.fd == output[0];
        (is_output ? result.output : result.errors).append(buffer.data(), count);
        if (is_output && options.on_output) {
          options.on_output(std::string_view(buffer.data(), count));
        }
      }
    }
    if (options.on_silence && std::chrono::steady_clock::now() - silent_since > options.silence) {
      options.on_silence();
      silent_since = std::chrono::steady_clock::now();
    }
    result.output_overflowed = result.output.size() + result.errors.size() > options.max_output;
    result.timed_out = std::chrono::steady_clock::now() >= deadline;
  }
  result.exit_code = 128 + SIGKILL;
  return result;
}

}  // namespace pgresidue
