#include "clients/cli/cli.h"

#include <map>

#include "absl/strings/ascii.h"
#include "base/files.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/report_files.h"
#include "clients/cli/input/command_line.h"
#include "clients/cli/input/config_file.h"
#include "clients/cli/input/service_config.h"
#include "clients/cli/interrupts.h"
#include "report/render.h"

namespace pgresidue::cli {
namespace {

Exit Dispatch(const Context& context) {
  static const std::map<std::string_view, Exit (*)(const Context&)> commands = {
      {"verify", RunAndReport},       {"replay", RunAndReport},
      {"mutate", RunAndReport},       {"bisect", RunAndReport},
      {"shell", OpenShell},           {"bench", RunAndReport},
      {"cleanup", RunAndReport},      {"faults", RunAndReport},
      {"runs list", ListRuns},        {"runs show", ShowRun},
      {"runs watch", WatchRun},       {"runs cancel", CancelRuns},
      {"runs delete", DeleteRuns},    {"runs compare", CompareRuns},
      {"runs merge", MergeRuns},      {"findings list", ListFindings},
      {"findings show", ShowFinding}, {"findings accept", AcceptFindings},
      {"cache list", ListCache},      {"cache prune", PruneCache},
      {"tokens create", CreateToken}, {"tokens list", ListTokens},
      {"tokens revoke", RevokeToken}, {"info", ShowInfo}};
  if (context.arguments.IsOn("list")) return ListFaults(context);
  return commands.at(context.arguments.command->name)(context);
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string(absl::StripAsciiWhitespace(value));
}

// The address is empty if the command is to start a private service.
absl::StatusOr<Endpoint> ChosenEndpoint(const Arguments& arguments) {
  const bool is_local =
      arguments.Find("state-dir") != nullptr || arguments.command->name.starts_with("tokens");
  const Value server = arguments.Or("server", is_local ? "" : Variable("PGRESIDUE_SERVER"));
  Endpoint endpoint = {server.text, Variable("PGRESIDUE_TOKEN")};
  if (server.text.starts_with("unix:") && server.text != "unix:") {
    endpoint.address = "unix:" + Value{server.text.substr(5), "", server.folder}.Path().string();
  }
  const Value authority = arguments.Or("tls-ca", Variable("PGRESIDUE_TLS_CA"));
  if (!endpoint.address.empty() && !authority.text.empty()) {
    ASSIGN_OR_RETURN(endpoint.tls_ca, ReadFile(authority.Path()));
    if (endpoint.tls_ca.find("-----BEGIN") == std::string::npos) {
      return authority.Error("the file holds no PEM certificate");
    }
  }
  return endpoint;
}

absl::StatusOr<Output> ChosenOutput(const Arguments& arguments) {
  const Value* json = arguments.Find("json");
  if (json == nullptr) return Output(std::nullopt);
  if (json->text == "-") return Output(ReportFile::StandardOutput());
  const absl::StatusOr<ReportFile> file = ReportFile::At(json->Path());
  if (!file.ok()) return json->Error(file.status().message());
  return Output(*file);
}

Exit PrintRequest(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const v1::Run run, MakeRun(arguments, Host::kAny));
  const v1::Subject& subject = run.spec().subject();
  if (subject.target().has_dsn() || subject.baseline().has_dsn()) {
    return absl::InvalidArgumentError(
        "a request with a dsn may hold a password, so it is not printed");
  }
  RETURN_IF_ERROR(ReportFile::StandardOutput().Write(report::ToJson(run)));
  return 0;
}

Exit RunCommand(const Arguments& arguments, const LinkedService& service) {
  if (arguments.command->name == "serve") {
    ASSIGN_OR_RETURN(const v1::ServiceConfig config, MakeServiceConfig(arguments));
    CountInterrupts(/*fatal=*/3);
    RETURN_IF_ERROR(service.serve(config, Interrupts));
    return 0;
  }
  if (arguments.IsOn("print-request")) return PrintRequest(arguments);
  ASSIGN_OR_RETURN(const Output output, ChosenOutput(arguments));
  ASSIGN_OR_RETURN(const Endpoint endpoint, ChosenEndpoint(arguments));
  // Only a command that follows runs has something to finish after Ctrl-C.
  const Command& command = *arguments.command;
  const bool follows = command.Find("postgres") != nullptr || command.name == "cleanup" ||
                       command.name == "runs watch";
  CountInterrupts(/*fatal=*/follows ? 2 : 1);
  if (!endpoint.address.empty()) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::To(endpoint));
    return Dispatch({arguments, output, *client, /*is_private=*/false, Host::kAnother});
  }
  ASSIGN_OR_RETURN(const v1::ServiceConfig config, MakeServiceConfig(arguments));
  Exit code;
  RETURN_IF_ERROR(service.with_private(config, [&](int socket) {
    const std::unique_ptr<Client> client = Client::OnSocket(socket);
    code = Dispatch({arguments, output, *client, /*is_private=*/true, Host::kThisOne});
    return code.status();
  }));
  return code;
}

Exit ParseAndRun(const std::vector<std::string>& words, const LinkedService& service) {
  ASSIGN_OR_RETURN(std::optional<Arguments> arguments, ParseCommandLine(words, service.version));
  if (!arguments) return 0;
  if (const Value* file = arguments->Find("config")) {
    RETURN_IF_ERROR(AddConfigFile(file->text, *arguments));
  }
  RETURN_IF_ERROR(CheckReportFiles(*arguments));
  const Exit code = RunCommand(*arguments, service);
  return code.ok() ? code : ReportError(*arguments, code.status());
}

}  // namespace

int ExitCode(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kOutOfRange:
      return 2;
    default:
      return 3;
  }
}

int Main(const std::vector<std::string>& words, const LinkedService& service) {
  const Exit code = ParseAndRun(words, service);
  if (code.ok()) return *code;
  Say(code.status().message());
  return ExitCode(code.status());
}

}  // namespace pgresidue::cli
