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
// ended a transaction, the client is kept waiting while a listener may use that session.
class Relay {
 public:
  // The first column of a query's rows; nothing after an error. The client sees none of it.
  using Ask = std::function<std::optional<std::vector<std::string>>(const std::string& sql)>;

  struct Pause {
    // What the client has sent since the last pause.
    std::vector<std::string> statements;
    // Which of them first met an error of class XX.
    std::optional<size_t> internal_error;
    // The notices since then that the listener has kept from the client.
    std::vector<std::string> notices;
    bool committed = false;
    // Whether the next transaction has begun, as after COMMIT AND CHAIN.
    bool is_chained = false;
    // Whether a commit went by without a pause, in a pipeline or amid the statements of a message.
    bool passed_a_commit = false;
    Ask ask;
  };

  // One session's. It is called in threads of that session.
  class Listener {
   public:
    virtual ~Listener() = default;
    // What the server gets in place of a simple query.
    virtual std::string Rewrite(const std::string& sql) = 0;
    virtual bool KeepsNotice(std::string_view message) const = 0;
    virtual void Check(const Pause& pause) = 0;
    // The client has said goodbye. `end` passes that on, and waits until the backend has exited.
    virtual void Leave(const Ask& ask, const std::function<void()>& end) = 0;
  };
  using Greeter = std::function<std::unique_ptr<Listener>(const std::string& database)>;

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
