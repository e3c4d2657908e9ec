#include "client/flatctl/stack.h"

#include "proto/formats/bundle.h"

#include <stdlib.h>

/* A pause parts two acquisitions if it is so many times the usual one. */
#define LONG_PAUSE 5

/* How far the number in which the names differ rises from one to the next. NaN if they differ in
 * more. */
static double rise(const char *name, const char *next)
{
    size_t start = 0;
    while (name[start] && name[start] == next[start])
        start++;
    while (start > 0 && is_digit(name[start - 1]))
        start--;
    if (!is_digit(name[start]) || !is_digit(next[start]))
        return NAN;
    char *end, *next_end;
    long long from = strtoll(name + start, &end, 10), to = strtoll(next + start, &next_end, 10);
    return strcmp(end, next_end) == 0 ? (double)(to - from) : NAN;
}

bool stack_check_order(char *const *names, int count, struct error *err)
{
    for (int i = 1; i < count; i++) {
        if (isnan(rise(names[0], names[i])) || isnan(rise(names[i - 1], names[i])))
            return error_set(err, ERR_AMBIGUOUS,
                             "%.150s and %.150s are not numbered as frames of one stack are; name "
                             "one stack at a time",
                             names[i - 1], names[i]);
        if (rise(names[i - 1], names[i]) <= 0)
            return error_set(
                err, ERR_AMBIGUOUS,
                "%.150s comes before %.150s, which would spoil or invert the part; list "
                "the frames in rising order, as {1..12}.png does and *.png may not",
                names[i - 1], names[i]);
    }
    for (int i = 2; i < count; i++)
        if (rise(names[i - 1], names[i]) != rise(names[0], names[1]))
            return error_set(err, ERR_AMBIGUOUS,
                             "the numbers of %.120s, %.120s and %.120s rise unevenly; look for a "
                             "missing frame",
                             names[i - 2], names[i - 1], names[i]);
    return true;
}

static int by_time(const void *a, const void *b)
{
    const struct dated_frame *first = a, *second = b;
    int order = compare_doubles(&first->written_s, &second->written_s);
    return order ? order : strverscmp(first->name, second->name);
}

/* The usual pause is the lower median of the others, so that long ones cannot hide each other. */
bool stack_check_pauses(struct dated_frame *frames, int count, double grace_s, struct error *err)
{
    double pauses_s[MOST_FRAMES];
    int longest = 0;
    if (count < LEAST_FRAMES)
        return true;
    qsort(frames, count, sizeof *frames, by_time);
    for (int i = 0; i < count - 1; i++) {
        pauses_s[i] = frames[i + 1].written_s - frames[i].written_s;
        longest = pauses_s[i] > pauses_s[longest] ? i : longest;
    }
    qsort(pauses_s, count - 1, sizeof *pauses_s, compare_doubles);
    return pauses_s[count - 2] <= LONG_PAUSE * pauses_s[(count - 3) / 2] + grace_s ||
           error_set(err, ERR_AMBIGUOUS,
                     "%.150s came %.0f s after %.150s, so they may be of two acquisitions",
                     frames[longest + 1].name, pauses_s[count - 2], frames[longest].name);
}

uint8_t *stack_bundle(const struct bytes *files, int count, size_t *size)
{
    uint8_t *bundle = malloc(*size = bundle_size(files, count)), *places[MOST_FRAMES];
    if (bundle)
        bundle_lay_out(STACK_SIGNATURE, files, count, bundle, places);
    for (int i = 0; bundle && i < count; i++)
        memcpy(places[i], files[i].data, files[i].size);
    return bundle;
}

int stack_unbundle(struct bytes body, struct bytes files[MOST_FRAMES])
{
    int count = MOST_FRAMES;
    return bundle_open(STACK_SIGNATURE, body, files, &count, &(struct error){0}) ? count : 0;
}

void stack_free_files(struct bytes *files, int count)
{
    for (int i = 0; i < count; i++)
        free((void *)files[i].data);
}
