/* flatd-decoder: the formats whose libraries a bad file can crash, away from the daemon. */
#include "daemon/decoder/camera/camera.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* While it waits, it touches this much for the file, so that most arrive without a page fault. */
#define WARM_BYTES (18 * MIB)

static void *take_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

static bool refuse_size(const struct decoder_input *upload, struct error *err)
{
    return error_set(err, ERR_TOO_LARGE,
                     "the file needs more memory to decode than decoder_mib, which is %zu",
                     upload->memory / MIB);
}

bool upload_check_size(const struct decoder_input *upload, double size, struct error *err)
{
    return size <= (double)upload->memory || refuse_size(upload, err);
}

void *upload_take(const struct decoder_input *upload, size_t size, struct error *err)
{
    void *pages = size <= upload->memory ? take_pages(size ? size : 1) : NULL;
    if (!pages)
        refuse_size(upload, err);
    return pages;
}

void *upload_take_samples(const struct decoder_input *upload, struct header *header,
                          struct error *err)
{
    void *samples = upload_take(upload, samples_size(&header->samples), err);
    header->data = samples;
    return samples;
}

/* Mirrors a copy: the daemon reads samples that lie within the file from its own, unaltered one. */
bool upload_mirror(const struct decoder_input *upload, struct header *header, struct error *err)
{
    const uint8_t *plain = header->data;
    uint8_t *copy = upload_take_samples(upload, header, err);
    if (copy)
        samples_mirror(&header->samples, memcpy(copy, plain, samples_size(&header->samples)));
    return copy != NULL;
}

bool upload_refuse(const struct decoder_input *upload, const char *what, struct error *err)
{
    return errno == ENOMEM ? refuse_size(upload, err)
                           : error_set(err, ERR_DAMAGED_FRAME,
                                       "the file is truncated or damaged: %s cannot be read", what);
}

/* Pipes give and take a piece at a time. */
static bool receive(void *to, size_t size)
{
    for (ssize_t count; size > 0; to = (char *)to + count, size -= count)
        if ((count = read(STDIN_FILENO, to, size)) <= 0)
            return false;
    return true;
}

static bool send(const void *from, size_t size)
{
    for (ssize_t count; size > 0; from = (const char *)from + count, size -= count)
        if ((count = write(STDOUT_FILENO, from, size)) <= 0)
            return false;
    return true;
}

/* HDF5 and zip each hold several formats, which their readers tell apart. */
static const struct {
    const struct format *format;
    bool (*read)(const struct decoder_input *upload, struct header *header, struct error *err);
} readers[] = {{&format_4sight, hdf5_read},
               {&format_fits, fits_read},
               {&format_npz, zip_file_read},
               {&format_tiff, tiff_read},
               {&format_mat, mat_read}};

static bool read_upload(const struct decoder_input *upload, struct header *header,
                        struct error *err)
{
    if (is_interferogram(upload->options) && camera_reads(upload->file))
        return camera_read(upload, header, err);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (format_matches(readers[i].format, upload->file)) {
            *header = header_blank(readers[i].format->name);
            return readers[i].read(upload, header, err);
        }
    return upload_refuse(upload, "its signature", err);
}

static bool decode(const struct decoder_task *task, size_t mapped, uint8_t *warm,
                   struct decoder_answer *answer)
{
    struct error *err = &answer->error;
    struct header *header = &answer->header;
    if (!mapped || !sandbox_limit(mapped + task->file_size + task->memory, task->seconds))
        return error_set(err, ERR_SYSTEM_FAILURE,
                         "the decoder cannot confine itself, so it reads no file; it needs "
                         "seccomp and /proc");
    size_t size = task->file_size + UPLOAD_SLACK;
    uint8_t *data = warm && size <= WARM_BYTES ? warm : take_pages(size);
    if (!data)
        return error_no_memory(err);
    struct decoder_input upload = {{data, task->file_size}, &task->options, task->memory};
    if (!receive(data, task->file_size) || !read_upload(&upload, header, err))
        return false;
    snprintf(answer->format, sizeof answer->format, "%s", header->format);
    uintptr_t offset = (uintptr_t)header->data - (uintptr_t)data;
    answer->offset = offset < task->file_size ? offset : SAMPLES_FOLLOW;
    return true;
}

int main(void)
{
    static struct decoder_answer answer;
    struct decoder_task task;
    if (isatty(STDIN_FILENO)) {
        fputs("flatd-decoder is for flatd to start.\n", stderr);
        return EXIT_FAILURE;
    }
    hdf5_prepare();
    fits_prepare();
    uint8_t *warm = take_pages(WARM_BYTES);
    if (warm)
        memset(warm, 0, WARM_BYTES);
    size_t mapped = sandbox_enter();
    if (!receive(&task, sizeof task) || strncmp(task.stamp, DECODER_STAMP, STAMP_SIZE) != 0 ||
        task.answer_size != sizeof answer)
        _exit(DECODER_MISMATCH);
    answer.ok = decode(&task, mapped, warm, &answer);
    bool sent =
        send(&answer, sizeof answer) && (!answer.ok || answer.offset != SAMPLES_FOLLOW ||
                                         send(answer.header.data, header_bytes(&answer.header)));
    _exit(sent ? EXIT_SUCCESS : EXIT_FAILURE);
}
