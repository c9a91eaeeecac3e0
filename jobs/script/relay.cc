#include "jobs/script/relay.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <semaphore>

#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/tools.h"

namespace pgresidue {
namespace {

sockaddr_un AddressIn(const std::filesystem::path& folder) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  (folder / ".s.PGSQL.5432").string().copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

uint32_t NumberAt(std::string_view bytes) {
  uint32_t number = 0;
  std::memcpy(&number, bytes.data(), std::min(sizeof number, bytes.size()));
  return ntohl(number);
}

// One message of PostgreSQL's protocol. The first of a connection has no type.
struct Message {
  std::string type;
  std::string body;

  bool Is(char letter) const { return type == std::string{letter}; }

  bool SendTo(int socket) const {
    const uint32_t length = htonl(body.size() + 4);
    return WriteAll(socket, type + std::string(reinterpret_cast<const char*>(&length), 4) + body)
        .ok();
  }
};

std::optional<Message> Receive(int socket, size_t type_size = 1) {
  const auto fill = [&](std::string& bytes) {
    return bytes.empty() ||
           recv(socket, bytes.data(), bytes.size(), MSG_WAITALL) == std::ssize(bytes);
  };
  std::string head(type_size + 4, '\0');
  if (!fill(head)) return std::nullopt;
  const uint32_t length = NumberAt(head.substr(type_size));
  if (length < 4 || length > 1U << 30) return std::nullopt;
  Message message{head.substr(0, type_size), std::string(length - 4, '\0')};
  return fill(message.body) ? std::optional(std::move(message)) : std::nullopt;
}

std::vector<std::string> Texts(std::string_view body) {
  return absl::StrSplit(body, absl::ByChar('\0'));
}

// Of an error or a notice, by the protocol's letter for it.
std::string FieldOf(const Message& message, char letter) {
  for (const std::string& field : Texts(message.body)) {
    if (field.starts_with(letter)) return field.substr(1);
  }
  return "";
}

class RelayedSession {
 public:
  RelayedSession(int client, int server) : client_(client), server_(server) {}

  void Run(const Relay::Greeter& greet) {
    const std::optional<Message> startup = Receive(client_, 0);
    if (!startup || startup->body.size() < 4 || !startup->SendTo(server_)) return;
    const std::vector<std::string> words = Texts(startup->body.substr(4));
    const auto key = std::ranges::find(words, "database");
    listener_ = greet(words.end() - key > 1 ? key[1] : "postgres");
    const std::jthread requests([this] { PassRequests(); });
    PassReplies();
    replies_ended_.release();
    shutdown(client_, SHUT_RDWR);
  }

 private:
  void PassRequests() {
    while (std::optional<Message> message = Receive(client_)) {
      const bool is_goodbye = message->Is('X');
      // The answer to a Sync hands the session over to the other thread.
      if (is_goodbye) message->type = "S";
      {
        const std::lock_guard lock(mutex_);
        is_leaving_ = is_goodbye;
        if (message->Is('Q') || message->Is('S')) ++unanswered_;
        if (message->Is('Q') || message->Is('P'))
          pause_.statements.push_back(Texts(message->body).at(message->Is('P') ? 1 : 0));
      }
      if (message->Is('Q')) message->body = listener_->Rewrite(Texts(message->body)[0]) + '\0';
      if (!message->SendTo(server_)) break;
      if (is_goodbye) {
        std::ignore = replies_ended_.try_acquire_for(std::chrono::minutes(1));
        break;
      }
    }
    shutdown(server_, SHUT_RDWR);
  }

  void PassReplies() {
    while (const std::optional<Message> message = Receive(server_)) {
      std::unique_lock lock(mutex_);
      if (message->Is('N') && listener_->KeepsNotice(FieldOf(*message, 'M'))) {
        pause_.notices.push_back(FieldOf(*message, 'M'));
        continue;
      }
      if (message->Is('C') || message->Is('E')) NoteOutcome(*message);
      if (message->Is('Z') && --unanswered_ == 0 && is_leaving_) return Leave();
      if (message->Is('Z')) NoteReadiness(/*is_idle=*/message->body == "I");
      if (is_leaving_) continue;
      lock.unlock();
      if (!message->SendTo(client_)) break;
    }
  }

  void NoteOutcome(const Message& message) {
    const bool is_error = message.Is('E');
    pause_.passed_a_commit |= follows_commit_;
    follows_commit_ = !is_error && message.body.starts_with("COMMIT");
    pause_.committed = !is_error && !message.body.starts_with("ROLLBACK");
    if (is_error && FieldOf(message, 'C').starts_with("XX") && !pause_.statements.empty() &&
        !pause_.internal_error) {
      pause_.internal_error = pause_.statements.size() - 1;
    }
  }

  void NoteReadiness(bool is_idle) {
    const bool follows_commit = std::exchange(follows_commit_, false);
    if ((!is_idle && !follows_commit) || pause_.statements.empty()) return;
    // In a pipeline, the client may have sent more.
    if (unanswered_ > 0) {
      pause_.passed_a_commit |= pause_.committed;
      return;
    }
    pause_.is_chained = !is_idle;
    pause_.ask = [this](const std::string& sql) { return Ask(sql); };
    listener_->Check(std::exchange(pause_, {}));
  }

  void Leave() {
    listener_->Leave([this](const std::string& sql) { return Ask(sql); },
                     [this] {
                       Message{"X"}.SendTo(server_);
                       while (Receive(server_)) {
                       }
                     });
  }

  std::optional<std::vector<std::string>> Ask(const std::string& sql) const {
    std::optional<std::vector<std::string>> rows(std::in_place);
    Message{"Q", sql + '\0'}.SendTo(server_);
    while (const std::optional<Message> message = Receive(server_)) {
      if (message->Is('Z')) return rows;
      if (message->Is('E')) rows.reset();
      if (message->Is('D') && rows && message->body.size() >= 6) {
        rows->push_back(message->body.substr(6, NumberAt(message->body.substr(2))));
      }
    }
    return std::nullopt;
  }

  const int client_;
  const int server_;
  std::unique_ptr<Relay::Listener> listener_;
  std::binary_semaphore replies_ended_{0};
  std::mutex mutex_;
  int unanswered_ = 1;  // The start of the session is answered too.
  bool is_leaving_ = false;
  bool follows_commit_ = false;
  Relay::Pause pause_;  // The next one, so far.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Relay>> Relay::Start(const std::filesystem::path& server_folder,
                                                    Greeter greet) {
  ASSIGN_OR_RETURN(GuardedFolder folder, CreateRuntimeFolder(FolderUse::kData));
  const sockaddr_un own = AddressIn(folder.path());
  std::unique_ptr<Relay> relay(
      new Relay(std::move(folder), socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  const int listening = relay->socket_;
  if (bind(listening, reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0 ||
      listen(listening, 16) != 0) {
    return absl::ErrnoToStatus(errno, "listening in " + relay->folder().string());
  }
  relay->acceptor_ =
      std::thread([listening, theirs = AddressIn(server_folder), greet = std::move(greet)] {
        std::vector<std::jthread> sessions;
        for (int client = 0; (client = accept4(listening, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
          sessions.emplace_back([&, client] {
            const int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
            if (connect(server, reinterpret_cast<const sockaddr*>(&theirs), sizeof theirs) == 0)
              RelayedSession(client, server).Run(greet);
            close(server);
            close(client);
          });
        }
      });
  return relay;
}

Relay::~Relay() {
  shutdown(socket_, SHUT_RDWR);
  if (acceptor_.joinable()) acceptor_.join();
  close(socket_);
}

}  // namespace pgresidue
