#include "postgres/cluster/failures.h"

#include "base/tools.h"
#include "postgres/build/make.h"

namespace pgresidue {
namespace {

constexpr std::string_view kFailuresSource = R"(
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEXT(name) \
  ({ static typeof(name) *next; next ? next : (next = dlsym(RTLD_NEXT, #name)); })

static char armed[16];
static int countdown;
/* Round trips that have ended since it was armed. The first is the one that armed it. */
static int replies;

static int is_live(void) { return countdown > 0 && replies == 1; }

static int is_temporary(int file) {
  char link[32], path[1024] = "";
  unsigned backend, number;
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
  return name && sscanf(name, "/t%u_%u", &backend, &number) == 2;
}

/* Whether this call is to fail. */
static int strikes(const char *call, int file) {
  if (!is_live()) return 0;
  int signal = !strcmp(armed, "cancel") ? SIGINT : !strcmp(armed, "termination") ? SIGTERM : 0;
  if ((!signal && strcmp(armed, call)) || !is_temporary(file) || --countdown > 0) return 0;
  if (signal) raise(signal);
  errno = EIO;
  return !signal;
}

static int strikes_write(int file, off_t offset) {
  struct stat status;
  if (!is_live() || fstat(file, &status) != 0) return 0;
  if (offset < 0) offset = NEXT(lseek)(file, 0, SEEK_CUR);
  return strikes(offset >= status.st_size ? "extension" : "write", file);
}

DIR *opendir(const char *path) {
  if (sscanf(path, "pgresidue/fail/%15[a-z]/%d", armed, &countdown) != 2) return NEXT(opendir)(path);
  replies = 0;
  return NEXT(opendir)("pg_notify");
}

/* A round trip ends with ReadyForQuery. */
ssize_t send(int socket, const void *bytes, size_t size, int flags) {
  ssize_t sent = NEXT(send)(socket, bytes, size, flags);
  if (countdown > 0 && sent == size && size >= 6 && !memcmp(bytes + size - 6, "Z\0\0\0\5", 5)) replies++;
  return sent;
}

/* The end of a session is no round trip. */
ssize_t recv(int socket, void *bytes, size_t size, int flags) {
  ssize_t received = NEXT(recv)(socket, bytes, size, flags);
  if (received == 0 || (received == 5 && *(char *) bytes == 'X')) countdown = 0;
  return received;
}

/* Only the server's own allocations fail, not those within the C library. */
void *malloc(size_t size) {
  Dl_info caller, server;
  if (is_live() && !strcmp(armed, "allocation") && dladdr(__builtin_return_address(0), &caller) &&
      dladdr((void *) getauxval(AT_ENTRY), &server) && caller.dli_fbase == server.dli_fbase &&
      --countdown == 0) {
    errno = ENOMEM;
    return NULL;
  }
  return NEXT(malloc)(size);
}

#define WRAP(type, name, parameters, arguments, fails, failure) \
  type name parameters { return fails ? failure : NEXT(name) arguments; }
#define WRAP_BOTH(type, name, ...) WRAP(type, name, __VA_ARGS__) WRAP(type, name##64, __VA_ARGS__)

WRAP(ssize_t, read, (int f, void *b, size_t n), (f, b, n), strikes("read", f), -1)
WRAP(ssize_t, write, (int f, const void *b, size_t n), (f, b, n), strikes_write(f, -1), -1)
WRAP_BOTH(ssize_t, pread, (int f, void *b, size_t n, off_t o), (f, b, n, o), strikes("read", f), -1)
WRAP_BOTH(ssize_t, preadv, (int f, const struct iovec *v, int n, off_t o), (f, v, n, o), strikes("read", f), -1)
WRAP_BOTH(ssize_t, pwrite, (int f, const void *b, size_t n, off_t o), (f, b, n, o), strikes_write(f, o), -1)
WRAP_BOTH(ssize_t, pwritev, (int f, const struct iovec *v, int n, off_t o), (f, v, n, o), strikes_write(f, o), -1)
WRAP_BOTH(int, ftruncate, (int f, off_t o), (f, o), strikes("truncation", f), -1)
WRAP_BOTH(off_t, lseek, (int f, off_t o, int w), (f, o, w), strikes("seek", f), -1)
int posix_fallocate(int, off_t, off_t), posix_fallocate64(int, off_t, off_t);
WRAP_BOTH(int, posix_fallocate, (int f, off_t o, off_t n), (f, o, n), strikes("extension", f), EIO)
)";

}  // namespace

absl::StatusOr<CacheEntry> BuildFailures(const std::filesystem::path& cache) {
  ASSIGN_OR_RETURN(CacheEntry entry,
                   CacheEntry::Open(cache, "builds", CacheKey({kFailuresSource})));
  RETURN_IF_ERROR(
      entry.Fill("the library that injects failures", [](const auto& folder) -> absl::Status {
        ASSIGN_OR_RETURN(const std::filesystem::path compiler, FindCompiler());
        ASSIGN_OR_RETURN(const ProcessResult result,
                         RunProcess({{compiler, "-shared", "-fPIC", "-O1", "-U_FORTIFY_SOURCE",
                                      "-xc", "-", "-ldl", "-o", folder / kFailuresLibrary},
                                     CleanEnvironment()},
                                    {.input = kFailuresSource}));
        if (result.exit_code == 0) return absl::OkStatus();
        return Failure(absl::StatusCode::kUnavailable,
                       "compiling the library that injects failures", result.output);
      }));
  return entry;
}

}  // namespace pgresidue
