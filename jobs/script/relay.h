#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/guarded_folder.h"
#include "base/status.h"

namespace pgresidue {

// Passes the connections to a socket of its own on to a private cluster. Whenever a session has
// left its transaction, the client is kept waiting while a listener may use that session.
class Relay {
 public:
  // The first column of a query's rows; nothing after an error. The client sees none of it.
  using Ask = std::function<std::optional<std::vector<std::string>>(const std::string& sql)>;

  struct Pause {
    // What the client has sent since the last pause.
    std::vector<std::string> statements;
    bool committed = false;
    Ask ask;
  };
  using Listener = std::function<void(const Pause& pause)>;
  // Called in a thread of the session's own, as is the listener that it gives.
  using Greeter = std::function<Listener(const std::string& database)>;

  // Its thread only waits until a client connects, so the process may fork before that.
  static absl::StatusOr<std::unique_ptr<Relay>> Start(const std::filesystem::path& server_folder,
                                                      Greeter greet);
  Relay(const Relay&) = delete;
  // Waits for the listeners. The clients must have gone.
  ~Relay();

  const std::filesystem::path& folder() const { return folder_.path(); }

 private:
  Relay(GuardedFolder folder, int socket) : folder_(std::move(folder)), socket_(socket) {}

  const GuardedFolder folder_;
  const int socket_;
  std::thread acceptor_;
};

}  // namespace pgresidue
