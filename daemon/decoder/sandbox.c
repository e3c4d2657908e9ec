#include "daemon/decoder/decoder.h"

#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Memory, the two pipes and the clock. Any other call fails as if it were not permitted. */
static const char *const allowed[] = {
    "brk",         "mmap",        "mremap",        "munmap",       "mprotect",       "madvise",
    "futex",       "read",        "write",         "exit_group",   "rt_sigprocmask", "rt_sigreturn",
    "getcwd",      "getrandom",   "clock_gettime", "gettimeofday", "getrusage",      "getpid",
    "gettid",      "sched_yield",
#ifdef __SANITIZE_ADDRESS__
    "sigaltstack", /* which it asks about at the longjmp of libpng or libjpeg */
#endif
};

/* The libraries, and any sanitizer, have mapped this much already. */
static size_t mapped_bytes(void)
{
    char text[32] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (file) {
        if (!fgets(text, sizeof text, file))
            *text = '\0';
        fclose(file);
    }
    return strtoull(text, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static bool limit(int resource, size_t most)
{
    struct rlimit now;
    if (getrlimit(resource, &now) != 0)
        return false;
    now.rlim_cur = now.rlim_max = most < now.rlim_max ? most : now.rlim_max;
    return setrlimit(resource, &now) == 0;
}

/* Its own limits stay within reach, but only root could raise them again. */
static bool load_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    bool ok = filter && seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), 1,
                                         SCMP_A0(SCMP_CMP_EQ, 0, 0)) == 0;
    for (size_t i = 0; ok && i < COUNT_OF(allowed); i++)
        ok = seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(allowed[i]),
                              0) == 0;
    return ok && seccomp_load(filter) == 0;
}

size_t sandbox_enter(void)
{
    size_t mapped = mapped_bytes();
    return limit(RLIMIT_CORE, 0) && load_filter() ? mapped : 0;
}

bool sandbox_limit(size_t memory, int seconds)
{
    return limit(RLIMIT_CPU, seconds) && limit(RLIMIT_AS, memory);
}
