#include "daemon/compute/crash_log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGSYS, SIGTRAP};
static struct sigaction before[NSIG];
static _Atomic(const char *) watched[CRASH_SLOT_SOLVER + 1];
static int record = -1; /* the file: a line of ID_SIZE bytes for each crash of each job */

void crash_log_watch(int lane, const char *id)
{
    watched[lane] = id;
}

void crash_log_record(void)
{
    static atomic_bool recorded;
    if (atomic_exchange(&recorded, true))
        return;
    for (int lane = 0; lane <= CRASH_SLOT_SOLVER; lane++) {
        const char *id = watched[lane];
        char line[ID_SIZE];
        if (!id)
            continue;
        memset(line, ' ', sizeof line);
        memcpy(line, id, strnlen(id, sizeof line - 1));
        line[sizeof line - 1] = '\n';
        if (write(record, line, sizeof line) < 0)
            return;
    }
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    bool from_kernel = info->si_code > 0;
    if (from_kernel || info->si_pid == getpid())
        crash_log_record();
    sigaction(number, &before[number], NULL);
    raise(number);
}

bool crash_log_open(int state_folder, bool forget, struct error *err)
{
    record =
        openat(state_folder, "faults", O_RDWR | O_CREAT | O_APPEND | O_DSYNC | O_CLOEXEC, 0640);
    /* A full disk may have cut the last line short. */
    off_t size = record < 0 ? -1 : lseek(record, 0, SEEK_END);
    if (size < 0 || ftruncate(record, forget ? 0 : size - size % ID_SIZE) != 0)
        return error_set(err, ERR_STORAGE_FAILURE, "cannot open the record of faults: %s",
                         strerror(errno));
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &before[fatal_signals[i]]);
    return true;
}

int crash_count(const char *id)
{
    char line[ID_SIZE];
    size_t length = strlen(id);
    int count = 0;
    for (off_t at = 0; pread(record, line, sizeof line, at) == sizeof line; at += sizeof line)
        count += memcmp(line, id, length) == 0 && line[length] == ' ';
    return count;
}
