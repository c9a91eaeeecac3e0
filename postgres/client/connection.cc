#include "postgres/client/connection.h"

#include <fcntl.h>
#include <libpq-fe.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/stop.h"

namespace pgresidue {
namespace {

using Clock = std::chrono::steady_clock;

// A server that returns more has gone wrong, and must not take our memory with it.
constexpr size_t kMostRows = 1'000'000;

std::string_view Field(const PGresult* result, int code) {
  const char* value = PQresultErrorField(result, code);
  return value == nullptr ? "" : value;
}

std::string LineOf(const PGresult* result, int row) {
  std::string line;
  for (int column = 0; column < PQnfields(result); ++column) {
    absl::StrAppend(
        &line, column == 0 ? "" : "|",
        PQgetisnull(result, row, column) == 1 ? kNullText : PQgetvalue(result, row, column));
  }
  return line;
}

void Record(PGresult* result, bool keeps_lines, Reply& reply) {
  if (PQresultStatus(result) == PGRES_FATAL_ERROR && reply.message.empty()) {
    reply.sqlstate = Field(result, PG_DIAG_SQLSTATE);
    reply.message = reply.sqlstate.empty()
                        ? absl::StripAsciiWhitespace(PQresultErrorMessage(result))
                        : Field(result, PG_DIAG_MESSAGE_PRIMARY);
    reply.detail = Field(result, PG_DIAG_MESSAGE_DETAIL);
    reply.panic = Field(result, PG_DIAG_SEVERITY_NONLOCALIZED) == "PANIC";
  }
  if (const char* tag = PQcmdStatus(result); tag != nullptr && *tag != '\0')
    reply.tags.emplace_back(tag);
  for (int row = 0; PQnfields(result) > 0 && row < PQntuples(result); ++row) {
    if (reply.rows.size() == kMostRows) break;
    reply.rows.emplace_back(PQgetvalue(result, row, 0));
    if (keeps_lines) reply.lines.push_back(LineOf(result, row));
  }
}

}  // namespace

absl::Status Connection::Open(ConnectionParameters parameters) {
  parameters.try_emplace("connect_timeout", "20");
  parameters.try_emplace("fallback_application_name", "pgresidue");
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : parameters) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  connection_ = PQconnectdbParams(keywords.data(), values.data(), 0);
  if (PQstatus(connection_) != CONNECTION_OK) {
    return absl::UnavailableError(absl::StripAsciiWhitespace(PQerrorMessage(connection_)));
  }
  PQsetNoticeReceiver(
      connection_,
      [](void* owner, const PGresult* notice) {
        Connection& connection = *static_cast<Connection*>(owner);
        connection.told_of_crash_ |= Field(notice, PG_DIAG_SQLSTATE) == "57P02";
        // Class 57 announces the session's end, which may come just after a statement's success.
        if (connection.warning_.empty() && !Field(notice, PG_DIAG_SQLSTATE).starts_with("57") &&
            Field(notice, PG_DIAG_SEVERITY_NONLOCALIZED) == "WARNING") {
          connection.warning_ = Field(notice, PG_DIAG_MESSAGE_PRIMARY);
        }
        if (!connection.on_notice) return;
        connection.on_notice({std::string(Field(notice, PG_DIAG_MESSAGE_PRIMARY)),
                              std::string(Field(notice, PG_DIAG_MESSAGE_DETAIL))});
      },
      this);
  return absl::OkStatus();
}

Connection::~Connection() { PQfinish(connection_); }

int Connection::backend_pid() const { return PQbackendPID(connection_); }

bool Connection::in_transaction() const {
  const PGTransactionStatusType status = PQtransactionStatus(connection_);
  return status == PQTRANS_INTRANS || status == PQTRANS_INERROR;
}

bool Connection::in_failed_transaction() const {
  return PQtransactionStatus(connection_) == PQTRANS_INERROR;
}

bool Connection::HasEnded() const {
  pollfd watched = {.fd = PQsocket(connection_), .events = POLLRDHUP};
  return watched.fd < 0 || poll(&watched, 1, 0) > 0;
}

void Connection::NoteIfEnded() { ended_while_idle_ |= PQsocket(connection_) >= 0 && HasEnded(); }

Reply Connection::Query(const std::string& sql, Patience patience, std::string_view copy_data) {
  NoteIfEnded();
  return Collect(PQsendQuery(connection_, sql.c_str()) == 1, patience, copy_data);
}

Reply Connection::Pipeline(const std::vector<std::string>& statements, Patience patience) {
  NoteIfEnded();
  bool sent = PQenterPipelineMode(connection_) == 1;
  for (const std::string& sql : statements) {
    sent = sent && PQsendQueryParams(connection_, sql.c_str(), 0, nullptr, nullptr, nullptr,
                                     nullptr, 0) == 1;
  }
  Reply reply = Collect(sent && PQpipelineSync(connection_) == 1, patience, "");
  PQexitPipelineMode(connection_);
  return reply;
}

bool Connection::AwaitInput(int socket) {
  pollfd watched = {.fd = socket, .events = POLLIN};
  for (int pause = 5; poll(&watched, 1, pause) <= 0; pause = std::min(2 * pause, 50)) {
    if (on_silence && on_silence()) deadline_ = Clock::now() + patience_;
    if (StopRequested() || Clock::now() > deadline_) return false;
  }
  // The kernel resets a connection that was closed with our statement unread.
  ended_while_idle_ |= (watched.revents & POLLERR) != 0;
  return Clock::now() <= deadline_;
}

bool Connection::Receive() {
  if (PQstatus(connection_) != CONNECTION_OK) return true;
  if (!AwaitInput(PQsocket(connection_))) return false;
  PQconsumeInput(connection_);
  return true;
}

bool Connection::ReceiveCopy(Reply& reply) {
  char* line = nullptr;
  while (PQstatus(connection_) == CONNECTION_OK) {
    const int length = PQgetCopyData(connection_, &line, /*async=*/1);
    if (length < 0) break;
    if (length == 0 && !Receive()) return false;
    if (length > 0 && reply.rows.size() < kMostRows) {
      reply.rows.emplace_back(line, length - 1);
      if (keeps_lines) reply.lines.push_back(reply.rows.back());
    }
    PQfreemem(line);
  }
  return true;
}

Reply Connection::Collect(bool sent, Patience patience, std::string_view copy_data) {
  deadline_ = Clock::now() + (patience_ = patience);
  const bool pipelined = PQpipelineStatus(connection_) != PQ_PIPELINE_OFF;
  Reply reply;
  for (bool done = !sent; !done;) {
    while (PQisBusy(connection_) == 1 && PQstatus(connection_) == CONNECTION_OK) {
      if (!Receive()) return {.end = Reply::End::kNoAnswer};
    }
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQgetResult(connection_), PQclear);
    const ExecStatusType status = result ? PQresultStatus(result.get()) : PGRES_EMPTY_QUERY;
    if (result) Record(result.get(), keeps_lines, reply);
    if (status == PGRES_COPY_IN) {
      PQputCopyData(connection_, copy_data.data(), static_cast<int>(copy_data.size()));
      PQputCopyEnd(connection_, nullptr);
    } else if (status == PGRES_COPY_OUT && !ReceiveCopy(reply)) {
      return {.end = Reply::End::kNoAnswer};
    }
    done = PQstatus(connection_) != CONNECTION_OK ||
           (pipelined ? status == PGRES_PIPELINE_SYNC : result == nullptr);
  }
  reply.warning = std::exchange(warning_, "");
  // An error without a SQLSTATE is libpq's own, and means that the protocol has broken down.
  if (!sent || PQstatus(connection_) != CONNECTION_OK ||
      (reply.sqlstate.empty() && !reply.message.empty())) {
    reply.end = Reply::End::kConnectionLost;
    PQisBusy(connection_);  // Delivers the notices that came before the end.
    if (reply.message.empty())
      reply.message = absl::StripAsciiWhitespace(PQerrorMessage(connection_));
  }
  return reply;
}

void Connection::Cancel() {
  PGcancelConn* request = PQcancelCreate(connection_);
  PQcancelBlocking(request);
  PQcancelFinish(request);
}

bool Connection::Close(Patience patience) {
  const int socket = fcntl(PQsocket(connection_), F_DUPFD_CLOEXEC, 0);
  PQfinish(std::exchange(connection_, nullptr));
  if (socket < 0) return true;
  deadline_ = Clock::now() + (patience_ = patience);
  std::array<char, 4096> ignored;
  bool closed = false;
  while (!closed && AwaitInput(socket)) {
    closed = read(socket, ignored.data(), ignored.size()) <= 0;
  }
  close(socket);
  return closed;
}

absl::Status ExecuteSql(const ConnectionParameters& parameters, const std::string& sql) {
  Connection connection;
  RETURN_IF_ERROR(connection.Open(parameters));
  const Reply reply = connection.Query(sql, std::chrono::seconds(60));
  if (reply.ok()) return absl::OkStatus();
  if (StopRequested()) return absl::CancelledError("stopped");
  if (reply.end == Reply::End::kNoAnswer)
    return absl::UnavailableError("the server does not answer");
  if (reply.end == Reply::End::kConnectionLost) return absl::UnavailableError(reply.message);
  return absl::InvalidArgumentError(
      absl::StrCat(reply.message, reply.detail.empty() ? "" : "\n", reply.detail));
}

}  // namespace pgresidue
