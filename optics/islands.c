#include "optics/islands.h"

#include <stdlib.h>

/* Union-find over runs of pixels. An island's root is its first run, which holds its size. */
struct run {
    uint16_t row, first, last;
    int parent, pixels;
};

struct islands {
    struct run *runs;
    int count, capacity;
};

static int root_of(struct run *runs, int i)
{
    while (runs[i].parent != i)
        i = runs[i].parent = runs[runs[i].parent].parent;
    return i;
}

static void join(struct run *runs, int a, int b)
{
    a = root_of(runs, a);
    b = root_of(runs, b);
    if (a == b)
        return;
    runs[max_int(a, b)].parent = min_int(a, b);
    runs[min_int(a, b)].pixels += runs[max_int(a, b)].pixels;
}

static bool append(struct islands *islands, int row, struct span span)
{
    if (islands->count == islands->capacity) {
        islands->capacity = max_int(2 * islands->capacity, 1024);
        struct run *grown = realloc(islands->runs, islands->capacity * sizeof *grown);
        if (!grown)
            return false;
        islands->runs = grown;
    }
    islands->runs[islands->count] =
        (struct run){row, span.first, span.last, islands->count, span_length(span)};
    islands->count++;
    return true;
}

static bool label(const struct bitmask *mask, struct islands *islands)
{
    int above = 0;
    for (int row = 0; row < mask->height; row++) {
        int row_start = islands->count;
        for (struct span span = bitmask_next_run(mask, row, 0); span.first <= span.last;
             span = bitmask_next_run(mask, row, span.last + 1)) {
            if (!append(islands, row, span))
                return false;
            while (above < row_start && islands->runs[above].last < span.first)
                above++;
            for (int i = above; i < row_start && islands->runs[i].first <= span.last; i++)
                join(islands->runs, i, islands->count - 1);
        }
        above = row_start;
    }
    return true;
}

static void erase(struct bitmask *mask, const struct run *run)
{
    bitmask_fill(mask, run->row, (struct span){run->first, run->last}, false);
}

bool islands_keep_largest(struct bitmask *mask)
{
    struct islands islands = {0};
    bool ok = label(mask, &islands);
    int largest = 0;
    for (int i = 0; ok && i < islands.count; i++)
        if (islands.runs[i].parent == i && islands.runs[i].pixels > islands.runs[largest].pixels)
            largest = i;
    for (int i = 0; ok && i < islands.count; i++)
        if (root_of(islands.runs, i) != largest)
            erase(mask, &islands.runs[i]);
    free(islands.runs);
    return ok;
}

bool islands_drop_smaller(struct bitmask *mask, size_t least_pixels)
{
    struct islands islands = {0};
    bool ok = label(mask, &islands);
    for (int i = 0; ok && i < islands.count; i++)
        if ((size_t)islands.runs[root_of(islands.runs, i)].pixels < least_pixels)
            erase(mask, &islands.runs[i]);
    free(islands.runs);
    return ok;
}

struct bitmask *islands_small_holes(const struct bitmask *mask, size_t most_pixels)
{
    struct islands gaps = {0};
    struct bitmask *holes = bitmask_copy(mask);
    if (holes)
        bitmask_invert(holes);
    bool ok = holes && label(holes, &gaps);
    for (int i = 0; ok && i < gaps.count; i++) {
        const struct run *run = &gaps.runs[i];
        if (run->row == 0 || run->row == mask->height - 1 || run->first == 0 ||
            run->last == mask->width - 1)
            gaps.runs[root_of(gaps.runs, i)].pixels = INT32_MAX;
    }
    for (int i = 0; ok && i < gaps.count; i++)
        if ((size_t)gaps.runs[root_of(gaps.runs, i)].pixels > most_pixels)
            erase(holes, &gaps.runs[i]);
    free(gaps.runs);
    if (!ok)
        free(holes);
    return ok ? holes : NULL;
}
