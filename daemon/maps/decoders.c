#include "daemon/maps/decoders.h"

#include "daemon/decoder/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* A thread replaces each used process at once, so that no file waits for libraries to load. */
struct process {
    enum { FREE, TAKEN, USED } state;
    pid_t pid; /* or 0 */
    int input, output;
    double deadline_ms;
};

struct decoders {
    const struct config *config;
    char program[PATH_MAX + 64];
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t respawner;
    bool stopping;
    struct process processes[];
};

/* Where a build has it, or else an installation. */
static void find_program(struct decoders *decoders)
{
    static const char *const folders[] = {"daemon", FLATD_LIBEXECDIR};
    char own[PATH_MAX] = "";
    char *slash = readlink("/proc/self/exe", own, sizeof own - 1) > 0 ? strrchr(own, '/') : NULL;
    snprintf(decoders->program, sizeof decoders->program, "%s", decoders->config->decoder);
    for (size_t i = 0; slash && !*decoders->config->decoder && i < COUNT_OF(folders) &&
                       access(decoders->program, X_OK) != 0;
         i++)
        snprintf(decoders->program, sizeof decoders->program, "%.*s/../%s/flatd-decoder",
                 (int)(slash - own), own, folders[i]);
}

/* Gives its wait status, which is SIGKILL's if it had not ended by itself. */
static int end_process(struct process *process)
{
    int status = 0;
    if (!process->pid)
        return status;
    kill(process->pid, SIGKILL);
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(process->input);
    close(process->output);
    process->pid = 0;
    return status;
}

/*
 * Some toolchains link OpenBLAS into the decoder unasked. Its threads would lie outside the
 * sandbox, and take the decoder's memory. NULL when memory runs out.
 */
static char **single_threaded_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **variables = calloc(count + 2, sizeof *variables);
    if (variables) {
        variables[0] = "OPENBLAS_NUM_THREADS=1";
        memcpy(variables + 1, environ, count * sizeof *variables);
    }
    return variables;
}

/* It inherits this thread's blocked signals, so a stop that is sent to the group lets it finish. */
static int spawn(const char *program, int input, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    char **variables = single_threaded_environment();
    if (!(error = variables ? 0 : ENOMEM) &&
        !(error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO)) &&
        !(error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)) &&
        !(error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY,
                                                   0)) &&
        !(error = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1)))
        error =
            posix_spawn(pid, program, &actions, NULL, (char *[]){(char *)program, NULL}, variables);
    free(variables);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool start_process(const struct decoders *decoders, struct process *process,
                          struct error *err)
{
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    pid_t pid = 0;
    int error = pipe2(in, O_CLOEXEC) != 0 || pipe2(out, O_CLOEXEC) != 0
                    ? errno
                    : spawn(decoders->program, in[0], out[1], &pid);
    const int own[] = {process->input = in[1], process->output = out[0]}, its[] = {in[0], out[1]};
    for (int i = 0; i < 2 && its[i] >= 0; i++) {
        close(its[i]);
        fcntl(own[i], F_SETFL, O_NONBLOCK);
        fcntl(own[i], F_SETPIPE_SZ, (int)MIB);
        if (error)
            close(own[i]);
    }
    process->pid = error ? 0 : pid;
    return !error ||
           error_set(err,
                     error == ENOMEM || error == EAGAIN ? ERR_OUT_OF_MEMORY : ERR_SYSTEM_FAILURE,
                     "this format needs %.200s, which cannot start: %s", decoders->program,
                     strerror(error));
}

/* False if the process ends or its time does. */
static bool transfer(const struct process *process, bool sending, void *data, size_t size)
{
    struct pollfd pipe = {sending ? process->input : process->output, sending ? POLLOUT : POLLIN,
                          0};
    while (size > 0) {
        /* vmsplice maps these pages into the pipe, where write would copy them. */
        ssize_t count = sending
                            ? vmsplice(pipe.fd, &(struct iovec){data, size}, 1, SPLICE_F_NONBLOCK)
                            : read(pipe.fd, data, size);
        if (sending && count < 0 && errno != EAGAIN)
            count = write(pipe.fd, data, size);
        double left_ms = process->deadline_ms - monotonic_ms();
        if (count == 0 || left_ms <= 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
            return false;
        if (count < 0)
            poll(&pipe, 1, (int)left_ms + 1);
        else
            data = (char *)data + count, size -= count;
    }
    return true;
}

static bool explain_no_answer(const struct decoders *decoders, struct process *process,
                              struct error *err)
{
    bool late = monotonic_ms() >= process->deadline_ms;
    int status = end_process(process);
    if (late)
        return error_set(
            err, ERR_DECODER_FAILED,
            "the file took longer to decode than decoder_timeout_s, which is %g; it is "
            "probably damaged",
            decoders->config->decoder_timeout_s);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return error_set(err, ERR_OUT_OF_MEMORY, "the decoder was killed; try again later");
    if (WIFEXITED(status) && WEXITSTATUS(status) >= DECODER_MISMATCH)
        return error_set(
            err, ERR_SYSTEM_FAILURE,
            "%.200s cannot run, or is from another version; restart or reinstall flatd",
            decoders->program);
    return error_set(err, ERR_DECODER_FAILED,
                     "the file crashed its decoder; it is probably damaged");
}

/* A hostile file may have taken over the process, so its whole answer is checked. */
static bool adopt(struct decoder_answer *answer, struct bytes file, struct header *header,
                  struct error *err)
{
    struct samples *samples = &answer->header.samples;
    answer->error.message[MESSAGE_SIZE - 1] = answer->format[sizeof answer->format - 1] = '\0';
    if (!answer->ok && (unsigned)answer->error.code < ERROR_CODE_COUNT)
        return error_set(err, answer->error.code, "%s", answer->error.message);
    *header = answer->header;
    header->format = NULL;
    header->axes =
        header->axes == AXES_PLAIN || header->axes == AXES_MIRRORED ? header->axes : OPTION_UNSET;
    header->points = OPTION_UNSET;
    header->channel = (unsigned)header->channel <= CHANNEL_BLUE ? header->channel : OPTION_UNSET;
    header->circle.radius = 0;
    header->cloud = (struct cloud){0};
    header->unit.name =
        header->unit.name ? unit_name_of(header->unit) : NULL; /* the decoder's own pointer */
    header->unknown_unit[sizeof header->unknown_unit - 1] = '\0';
    header->derivation = (struct derivation){0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if ((!formats[i]->read || formats[i] == &format_npy) && /* which may be a stack's files */
            strcmp(formats[i]->name, answer->format) == 0)
            header->format = formats[i]->name;
    bool sound =
        answer->ok && header->format && (unsigned)samples->type < SAMPLE_TYPE_COUNT &&
        format_check_shape(samples->width, samples->height, err) &&
        (unsigned)header->frames <= MOST_FRAMES &&
        (answer->offset == SAMPLES_FOLLOW ||
         (answer->offset <= file.size && header_bytes(header) <= file.size - answer->offset));
    return sound || error_set(err, ERR_DAMAGED_FRAME, "the file is truncated or damaged");
}

static bool decode_in(const struct decoders *decoders, struct process *process,
                      struct reader *reader, struct bytes file, struct header *header,
                      struct error *err)
{
    const struct config *config = decoders->config;
    struct decoder_answer answer;
    /* Its own limit on time is only for a daemon that has died meanwhile. */
    struct decoder_task task = {DECODER_STAMP,
                                sizeof answer,
                                file.size,
                                config->decoder_mib * MIB,
                                2 * (int)ceil(config->decoder_timeout_s),
                                *reader->options};
    process->deadline_ms = monotonic_ms() + config->decoder_timeout_s * 1e3;
    if (transfer(process, true, &task, sizeof task))
        transfer(process, true, (void *)file.data, file.size); /* it may refuse without reading */
    if (!transfer(process, false, &answer, sizeof answer))
        return explain_no_answer(decoders, process, err);
    if (!adopt(&answer, file, header, err))
        return false;
    if (answer.offset != SAMPLES_FOLLOW) {
        header->data = file.data + answer.offset;
        return true;
    }
    size_t size = header_bytes(header);
    uint8_t *samples = reader->take(reader, size, err);
    header->data = samples;
    return samples &&
           (transfer(process, false, samples, size) || explain_no_answer(decoders, process, err));
}

/* Of those in this state, the one that was started longest ago, and so is likeliest to be ready. */
static struct process *oldest(struct decoders *decoders, unsigned state)
{
    struct process *found = NULL;
    for (int i = 0; i < decoders->config->decoders; i++) {
        struct process *each = &decoders->processes[i];
        if (each->state == state && (!found || each->deadline_ms < found->deadline_ms))
            found = each;
    }
    return found;
}

/* NULL once the decoders are being freed. */
static struct process *take_process(struct decoders *decoders, unsigned state)
{
    struct process *process = NULL;
    pthread_mutex_lock(&decoders->lock);
    while (!decoders->stopping && !(process = oldest(decoders, state)))
        pthread_cond_wait(&decoders->changed, &decoders->lock);
    if (process)
        process->state = TAKEN;
    pthread_mutex_unlock(&decoders->lock);
    return process;
}

static void put_process(struct decoders *decoders, struct process *process, unsigned state)
{
    pthread_mutex_lock(&decoders->lock);
    process->state = state;
    pthread_cond_broadcast(&decoders->changed);
    pthread_mutex_unlock(&decoders->lock);
}

static void *respawn_used(void *context)
{
    struct decoders *decoders = context;
    for (struct process *process; (process = take_process(decoders, USED));) {
        end_process(process);
        start_process(decoders, process, &(struct error){0});
        put_process(decoders, process, FREE);
    }
    return NULL;
}

struct decoders *decoders_new(const struct config *config)
{
    struct decoders *decoders =
        calloc(1, sizeof *decoders + sizeof(struct process) * config->decoders);
    if (!decoders)
        return NULL;
    decoders->config = config;
    pthread_mutex_init(&decoders->lock, NULL);
    pthread_cond_init(&decoders->changed, NULL);
    find_program(decoders);
    if (pthread_create(&decoders->respawner, NULL, respawn_used, decoders) == 0)
        return decoders;
    free(decoders);
    return NULL;
}

void decoders_free(struct decoders *decoders)
{
    if (!decoders)
        return;
    pthread_mutex_lock(&decoders->lock);
    decoders->stopping = true;
    pthread_cond_broadcast(&decoders->changed);
    pthread_mutex_unlock(&decoders->lock);
    pthread_join(decoders->respawner, NULL);
    for (int i = 0; i < decoders->config->decoders; i++)
        end_process(&decoders->processes[i]);
    free(decoders);
}

bool decoders_read(struct decoders *decoders, struct reader *reader, struct bytes file,
                   struct header *header, struct error *err)
{
    struct process *process = take_process(decoders, FREE);
    if (process->pid && poll(&(struct pollfd){process->output, POLLIN, 0}, 1, 0) != 0)
        end_process(process); /* it died while it waited */
    bool ok = (process->pid || start_process(decoders, process, err)) &&
              decode_in(decoders, process, reader, file, header, err);
    put_process(decoders, process, USED);
    return ok;
}
