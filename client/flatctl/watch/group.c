#include "client/flatctl/watch/group.h"

#include "client/flatctl/files.h"
#include "client/flatctl/stack.h"

#include <stdlib.h>

/* Of the coarsest file times. */
#define TIME_GRAIN_S 2

/* The digits before the ending, or at the end of a name with none. Those of a %XX do not count. */
static struct slice digits_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *end = dot && !strchr(dot, '/') && !is_digit(dot[1]) ? dot : name + strlen(name);
    const char *at = end;
    while (at > name && is_digit(at[-1]) && !(at - name >= 2 && at[-2] == '%') &&
           !(at - name >= 3 && at[-3] == '%'))
        at--;
    return (struct slice){at, end};
}

/* Makes a numbered file the only frame of a group. */
static bool wrap(struct watched_file *file)
{
    struct slice digits = digits_of(file->name);
    struct watched_file group = {.frame_count = 1};
    if (digits.at == digits.end)
        return true;
    if (!(group.frames = malloc(sizeof *file)) ||
        asprintf(&group.name, "%.*s%%d%s", (int)(digits.at - file->name), file->name, digits.end) <
            0) {
        free(group.frames);
        return false;
    }
    file->number = strtoll(digits.at, NULL, 10);
    group.frames[0] = *file;
    *file = group;
    return true;
}

static int by_name_and_number(const void *a, const void *b)
{
    const struct watched_file *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    return order ? order
                 : (first->frames->number > second->frames->number) -
                       (first->frames->number < second->frames->number);
}

/* Moves the only frame of `next`, and leaves that empty. */
static bool absorb(struct watched_file *group, struct watched_file *next)
{
    struct watched_file *frames =
        reallocarray(group->frames, group->frame_count + 1, sizeof *frames);
    if (!frames)
        return false;
    (group->frames = frames)[group->frame_count++] = next->frames[0];
    free(next->frames);
    free(next->name);
    *next = (struct watched_file){0};
    return true;
}

/* As a file's, the stamp begins with when it was written, and changes if anything does. */
static void stamp_group(struct watched_file *group)
{
    char sum[HASH_SIZE] = "", time[NUMBER_TEXT_SIZE];
    for (const struct watched_file *frame = group->frames;
         frame < group->frames + group->frame_count; frame++) {
        hash_text(text_bytes(frame->stamp), sum, sum);
        group->written_s = fmax(group->written_s, frame->written_s);
    }
    group->steady_since_ms = monotonic_ms();
    snprintf(group->stamp, STAMP_SIZE, "%s %s", number_text(group->written_s, time), sum);
}

bool group_frames(struct folder *folder, struct error *err)
{
    struct watched_file *files = folder->files;
    size_t kept = 0;
    for (size_t i = 0; i < folder->count; i++)
        if (!wrap(&files[i]))
            return error_no_memory(err);
    if (files)
        qsort(files, folder->count, sizeof *files, by_name_and_number);
    for (size_t i = 1, first = 0; i < folder->count; i++)
        if (strcmp(files[i].name, files[first].name) != 0)
            first = i;
        else if (!absorb(&files[first], &files[i]))
            return error_no_memory(err);
    for (size_t i = 0; i < folder->count; i++) {
        if (files[i].frames)
            stamp_group(&files[i]);
        if (files[i].name)
            files[kept++] = files[i];
    }
    folder->count = kept;
    return true;
}

/* A camera that counts on from one acquisition to the next cannot show where each begins. */
static bool check_numbers(const struct watched_file *group, int count, struct error *err)
{
    const struct watched_file *frames = group->frames;
    long long first = frames[0].number > 0;
    for (size_t i = 0; i < group->frame_count; i++) {
        long long due = first + (long long)i;
        if (frames[i].number != due)
            return frames[i].number > due
                       ? error_set(err, ERR_BAD_SHAPE, "frame %lld is missing", due)
                       : error_set(err, ERR_BAD_SHAPE, "two files have the number %lld",
                                   frames[i].number);
    }
    return group->frame_count == (size_t)count ||
           error_set(err, ERR_BAD_SHAPE, "--frames is %d, and it has %zu", count,
                     group->frame_count);
}

static bool check_times(const struct watched_file *frames, int count, double settle_s,
                        struct error *err)
{
    struct dated_frame dated[MOST_FRAMES];
    for (int i = 1; i < count; i++)
        if (frames[i].written_s < frames[i - 1].written_s)
            return error_set(err, ERR_AMBIGUOUS,
                             "%.150s is older than %.150s, so they may be of two acquisitions",
                             frames[i].name, frames[i - 1].name);
    for (int i = 0; i < count; i++)
        dated[i] = (struct dated_frame){frames[i].name, frames[i].written_s};
    return stack_check_pauses(dated, count, fmax(settle_s, TIME_GRAIN_S), err) ||
           error_set(err, err->code, "%.400s; if the camera pauses so long, raise --settle-s",
                     err->message);
}

bool group_check(const struct watched_file *group, int frames, const struct watched_file *used,
                 double settle_s, struct error *err)
{
    return check_numbers(group, frames, err) &&
           (!used ||
            error_set(err, ERR_AMBIGUOUS, "%.150s is left from the stack before", used->name)) &&
           check_times(group->frames, frames, settle_s, err);
}
