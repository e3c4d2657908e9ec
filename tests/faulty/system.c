/*
 * Writes, syncs, allocations and cancel checks that can fail, a trace of them in $FLATD_TRACE, and
 * a clock that can be wrong.
 */
#include "tests/faulty/control.h"

#include "optics/base/cancel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct control untouched;
struct control *control = &untouched;
static int trace = -1;

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv("FLATD_CONTROL"), *trace_path = getenv("FLATD_TRACE");
    int file = path ? open(path, O_RDWR) : -1;
    void *shared = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared != MAP_FAILED)
        control = shared;
    if (trace_path)
        trace = open(trace_path, O_WRONLY | O_CREAT | O_APPEND, 0600);
}

static bool fails(enum sabotage kind, int cause)
{
    if (control->sabotage != (int)kind)
        return false;
    int left = control->countdown--;
    if (left > 0 || (left < 0 && !control->lasting))
        return false;
    control->failures++;
    errno = cause;
    return true;
}

__typeof__(cancel_check) __real_cancel_check, __wrap_cancel_check;
__typeof__(cancelled) __real_cancelled, __wrap_cancelled;

bool __wrap_cancel_check(struct error *err)
{
    return fails(SABOTAGE_CANCEL, ECANCELED) ? error_set(err, ERR_CANCELLED, "by the test")
                                             : __real_cancel_check(err);
}

bool __wrap_cancelled(void)
{
    return fails(SABOTAGE_CANCEL, ECANCELED) || __real_cancelled();
}

static void note(const char *what, const char *text, int length)
{
    char line[600];
    if (trace >= 0)
        syscall(SYS_write, trace, line,
                snprintf(line, sizeof line, "%s %.*s\n", what, length, text));
}

/* Only files in a folder named "state" are traced or failed. */
static long on_file(long call, enum sabotage kind, int file, const void *data, size_t size,
                    off_t at)
{
    char link[32], path[512] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strstr(path, "/state/") : NULL;
    if (name && fails(kind, kind == SABOTAGE_WRITE ? ENOSPC : EIO))
        return -1;
    long outcome = syscall(call, file, data, size, at);
    if (name && outcome >= 0)
        note(kind == SABOTAGE_WRITE ? "write" : "sync", name + strlen("/state/"), (int)sizeof path);
    return outcome;
}

ssize_t write(int file, const void *data, size_t size)
{
    return on_file(SYS_write, SABOTAGE_WRITE, file, data, size, 0);
}

ssize_t pwrite64(int file, const void *data, size_t size, off64_t at)
{
    return on_file(SYS_pwrite64, SABOTAGE_WRITE, file, data, size, at);
}

int fsync(int file)
{
    return (int)on_file(SYS_fsync, SABOTAGE_SYNC, file, NULL, 0, 0);
}

int fdatasync(int file)
{
    return (int)on_file(SYS_fdatasync, SABOTAGE_SYNC, file, NULL, 0, 0);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int outcome = (int)syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += clock == CLOCK_REALTIME ? control->ahead_s : 0;
    return outcome;
}

static void note_answer(const char *data, size_t size)
{
    if (size >= 12 && memcmp(data, "HTTP/1.1 ", 9) == 0)
        note("answer", data + 9, 3);
}

ssize_t send(int socket, const void *data, size_t size, int flags)
{
    note_answer(data, size);
    return sendto(socket, data, size, flags, (struct sockaddr *)NULL, 0);
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    if (message->msg_iovlen > 0)
        note_answer(message->msg_iov[0].iov_base, message->msg_iov[0].iov_len);
    return syscall(SYS_sendmsg, socket, message, flags);
}

/* A sanitizer has its own allocator, so there the linker wraps flatd's calls and not its
 * libraries'. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define OURS(name) __wrap_##name
#define REAL(name) __real_##name
#else
#define OURS(name) name
#define REAL(name) __libc_##name
#define __libc_aligned_alloc __libc_memalign /* NOLINT(bugprone-reserved-identifier) */
#endif

/* NOLINTBEGIN(readability-redundant-declaration,bugprone-macro-parentheses) */
#define ALLOCATOR(name, parameters, arguments)                                                     \
    void *REAL(name) parameters;                                                                   \
    __typeof__(REAL(name)) OURS(name);                                                             \
    void *OURS(name) parameters                                                                    \
    {                                                                                              \
        return fails(SABOTAGE_ALLOCATION, ENOMEM) ? NULL : REAL(name) arguments;                   \
    }

ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(realloc, (void *old, size_t size), (old, size))
/* NOLINTEND(readability-redundant-declaration,bugprone-macro-parentheses) */
