#include "optics/map/islands.h"

#include <stdlib.h>
#include <string.h>

static int root_of(struct island_run *runs, int i)
{
    while (runs[i].parent != i)
        i = runs[i].parent = runs[runs[i].parent].parent;
    return i;
}

static void join(struct island_run *runs, int a, int b)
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
        struct island_run *grown = realloc(islands->runs, islands->capacity * sizeof *grown);
        if (!grown)
            return false;
        islands->runs = grown;
    }
    islands->runs[islands->count] =
        (struct island_run){row, span.first, span.last, islands->count, span_length(span)};
    islands->count++;
    return true;
}

/* Each change between clear and set starts or ends a run. */
static bool list_runs(const struct bitmask *mask, int row, struct islands *islands)
{
    const uint64_t *words = bitmask_row(mask, row);
    uint64_t before = 0;
    int first = -1;
    for (int i = 0; i < mask->stride; i++) {
        uint64_t same = -before; /* most groups of four words have no change at all */
        if (i % 4 == 0 && !((words[i] ^ same) | (words[i + 1] ^ same) | (words[i + 2] ^ same) |
                            (words[i + 3] ^ same))) {
            i += 3;
            continue;
        }
        for (uint64_t changes = words[i] ^ (words[i] << 1 | before); changes;
             changes &= changes - 1) {
            int column = 64 * i + __builtin_ctzll(changes);
            if (first >= 0 && !append(islands, row, (struct span){first, column - 1}))
                return false;
            first = first < 0 ? column : -1;
        }
        before = words[i] >> 63;
    }
    return first < 0 || append(islands, row, (struct span){first, mask->width - 1});
}

bool islands_label(const struct bitmask *mask, struct islands *islands)
{
    for (int row = 0, above = 0; row < mask->height; row++) {
        int row_start = islands->count;
        if (!list_runs(mask, row, islands))
            return false;
        struct island_run *runs = islands->runs;
        for (int own = row_start; own < islands->count; own++) {
            while (above < row_start && runs[above].last < runs[own].first)
                above++;
            for (int i = above; i < row_start && runs[i].first <= runs[own].last; i++)
                join(runs, i, own);
        }
        above = row_start;
    }
    for (int i = 0; i < islands->count; i++) /* a parent comes before its child */
        islands->runs[i].parent = islands->runs[islands->runs[i].parent].parent;
    return true;
}

static void erase(struct bitmask *mask, const struct island_run *run)
{
    bitmask_fill(mask, run->row, (struct span){run->first, run->last}, false);
}

static bool is_speck(const struct islands *islands, int run, const struct island_count *count)
{
    return island_is_speck(islands->runs[islands->runs[run].parent].pixels, count->largest);
}

/* Returns the largest island's root. */
static int take_count(const struct islands *islands, struct island_count *count)
{
    const struct island_run *runs = islands->runs;
    int largest = 0;
    for (int i = 0; i < islands->count; i++)
        if (runs[i].parent == i && runs[i].pixels > runs[largest].pixels)
            largest = i;
    *count = (struct island_count){.largest = islands->count ? runs[largest].pixels : 0};
    for (int i = 0; i < islands->count; i++) {
        if (runs[i].parent != i)
            continue;
        count->all += runs[i].pixels;
        if (is_speck(islands, i, count))
            count->in_specks += runs[i].pixels;
        else
            count->pieces++;
    }
    return largest;
}

static bool meets_within(const struct bitmask *mask, int row, int column, int down, int across,
                         int reach)
{
    for (int i = 1; i <= reach; i++)
        if (bitmask_holds(mask, row + i * down, column + i * across))
            return true;
    return false;
}

static bool is_enclosed(const struct bitmask *pieces, const struct islands *islands, int root,
                        int reach)
{
    const struct island_run *run = &islands->runs[root];
    bool ends_row = root == 0 || root + 1 == islands->count || run[-1].row != run->row ||
                    run[1].row != run->row;
    return !ends_row && meets_within(pieces, run->row, run->first, 0, -1, reach) &&
           meets_within(pieces, run->row, run->last, 0, 1, reach) &&
           meets_within(pieces, run->row, run->first, -1, 0, reach) &&
           meets_within(pieces, run->row, run->first, 1, 0, reach);
}

static void restore_enclosed(struct bitmask *pieces, struct islands *islands,
                             struct island_count *count)
{
    enum { KEPT = -1 }; /* in place of a root's size */
    struct island_run *runs = islands->runs;
    int reach = islands_reach(count->largest);
    for (int i = 0; i < islands->count; i++)
        if (runs[i].parent == i && is_speck(islands, i, count) &&
            is_enclosed(pieces, islands, i, reach)) {
            count->dropped -= runs[i].pixels;
            runs[i].pixels = KEPT;
        }
    for (int i = 0; count->dropped < count->in_specks && i < islands->count; i++)
        if (runs[runs[i].parent].pixels == KEPT)
            bitmask_fill(pieces, runs[i].row, (struct span){runs[i].first, runs[i].last}, true);
}

bool islands_choose(const struct bitmask *mask, enum islands_choice choice, struct bitmask *kept,
                    struct island_count *count)
{
    struct islands islands = {0};
    bool ok = islands_label(mask, &islands);
    int largest = ok ? take_count(&islands, count) : 0;
    if (ok && choice != ISLANDS_ALL &&
        (count->dropped =
             choice == ISLANDS_LARGEST ? count->all - count->largest : count->in_specks)) {
        memmove(kept->words, mask->words, bitmask_bytes(mask));
        for (int i = 0; i < islands.count; i++)
            if (choice == ISLANDS_LARGEST ? islands.runs[i].parent != largest
                                          : is_speck(&islands, i, count))
                erase(kept, &islands.runs[i]);
        if (choice == ISLANDS_AUTO)
            restore_enclosed(kept, &islands, count);
    }
    free(islands.runs);
    return ok;
}

bool islands_find_holes(const struct bitmask *mask, size_t most_pixels, struct bitmask *holes)
{
    struct islands gaps = {0};
    memcpy(holes->words, mask->words, bitmask_bytes(mask));
    bitmask_invert(holes);
    bool ok = islands_label(holes, &gaps);
    for (int i = 0; ok && i < gaps.count; i++) {
        const struct island_run *run = &gaps.runs[i];
        if (run->row == 0 || run->row == mask->height - 1 || run->first == 0 ||
            run->last == mask->width - 1)
            gaps.runs[run->parent].pixels = INT32_MAX;
    }
    for (int i = 0; ok && i < gaps.count; i++)
        if ((size_t)gaps.runs[gaps.runs[i].parent].pixels > most_pixels)
            erase(holes, &gaps.runs[i]);
    free(gaps.runs);
    return ok;
}

struct bitmask *islands_small_holes(const struct bitmask *mask, size_t most_pixels)
{
    struct bitmask *holes = bitmask_unwritten(mask->width, mask->height);
    if (holes && islands_find_holes(mask, most_pixels, holes))
        return holes;
    free(holes);
    return NULL;
}
