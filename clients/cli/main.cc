#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <exception>
#include <string_view>

#include "absl/log/initialize.h"
#include "base/tools.h"
#include "clients/cli/cli.h"
#include "server/api/version.h"
#include "server/host.h"
#include "server/worker/worker.h"

int main(int count, char** words) {
  // A closed standard stream would be taken by the store or a socket.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  try {
    absl::InitializeLog();
    pgresidue::TrustSystemCertificates();
    if (count == 2 && words[1] == std::string_view(pgresidue::kWorkerCommand)) {
      return pgresidue::WorkerMain();
    }
    return pgresidue::cli::Main({words + 1, words + count}, {pgresidue::kVersion, pgresidue::Serve,
                                                             pgresidue::WithPrivateService});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pgresidue: %s\n", error.what());
    return 3;
  }
}
