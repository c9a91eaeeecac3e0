#include "postgres/build/crash_handler.h"

#include "absl/strings/str_cat.h"
#include "base/tools.h"
#include "postgres/build/make.h"

namespace pgresidue {
namespace {

constexpr std::string_view kSource = R"(
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void (*save_counts)(void);
static char program[1024];
static char spare_stack[1 << 18];

static void on_crash(int number) {
  static char text[1 << 15];
  void *frames[40];
  int count = backtrace(frames, 40), used = 0;
  /* The first two frames are this handler and the kernel's. Those after the third are returns. */
  for (int i = 2; i < count && used < (int) sizeof text; i++) {
    Dl_info info;
    struct link_map *file;
    if (!dladdr1(frames[i], &info, (void **) &file, RTLD_DL_LINKMAP)) continue;
    used += snprintf(text + used, sizeof text - used, MARK "%lx %s\n",
                     (unsigned long) frames[i] - file->l_addr - (i > 2),
                     file->l_name[0] ? file->l_name : program);
  }
  if (used < (int) sizeof text) write(STDERR_FILENO, text, used);
  if (save_counts) save_counts();
  raise(number);
}

void _exit(int status) {
  if (save_counts) save_counts();
  for (;;) syscall(SYS_exit_group, status);
}

__attribute__((constructor)) static void install(void) {
  stack_t stack = {.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
  struct sigaction action = {.sa_handler = on_crash,
                             .sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER};
  int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT};
  void *frame;
  backtrace(&frame, 1); /* Loads the unwinder while that is safe. */
  readlink("/proc/self/exe", program, sizeof program - 1);
  save_counts = (void (*)(void)) dlsym(RTLD_DEFAULT, "__gcov_dump");
  sigaltstack(&stack, NULL);
  for (int i = 0; i < 4; i++) sigaction(signals[i], &action, NULL);
}
)";

}  // namespace

absl::Status BuildCrashHandler(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const std::filesystem::path compiler, FindCompiler());
  ASSIGN_OR_RETURN(
      const ProcessResult result,
      RunProcess({{compiler, "-shared", "-fPIC", absl::StrCat("-DMARK=\"", kFrameMark, "\""), "-xc",
                   "-", "-ldl", "-o", folder / kCrashHandlerLibrary},
                  CleanEnvironment()},
                 {.input = kSource}));
  if (result.exit_code == 0) return absl::OkStatus();
  return Failure(absl::StatusCode::kUnavailable, "compiling the crash handler", result.output);
}

}  // namespace pgresidue
