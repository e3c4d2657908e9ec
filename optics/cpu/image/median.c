/* The median filter. A tile's values are sorted once. A window is then a set of ranks, held as
 * bits, and moving it costs only the pixels that enter and leave. */
#include "optics/cpu/image/rows.h"

enum { LEAST_TILE = 24, NO_RANK = -1 };

struct median {
    const struct patch *from, *to;
    struct extent window, reached; /* the second is a tile and its margins */
    int tile, tiles_across;
};

struct rank_set {
    uint64_t *words;
    int count;
    int word, below; /* where the last search ended, and how many ranks lie in earlier words */
};

/* Puts a column of the window in, or with a sign of -1 takes it out. */
static void toggle(struct rank_set *set, const int *ranks, int count, int sign)
{
    int changed = 0, below = 0, first = 64 * set->word;
    for (int i = 0; i < count; i++) {
        int rank = ranks[i];
        if (rank == NO_RANK)
            continue;
        set->words[rank / 64] ^= UINT64_C(1) << rank % 64;
        changed++;
        below += rank < first;
    }
    set->count += sign * changed;
    set->below += sign * below;
}

static int nth_rank(struct rank_set *set, int n)
{
    while (set->below > n)
        set->below -= __builtin_popcountll(set->words[--set->word]);
    while (set->below + __builtin_popcountll(set->words[set->word]) <= n)
        set->below += __builtin_popcountll(set->words[set->word++]);
    uint64_t bits = set->words[set->word];
    for (int i = set->below; i < n; i++)
        bits &= bits - 1;
    return 64 * set->word + __builtin_ctzll(bits);
}

static float middle_of(struct rank_set *set, const uint64_t *sorted)
{
    float upper = sort_value(sorted[nth_rank(set, set->count / 2)]);
    return set->count % 2 ? upper
                          : (upper + sort_value(sorted[nth_rank(set, set->count / 2 - 1)])) / 2;
}

/* Ranks go by columns, as the window takes them. Returns how many there are. */
static int rank_values(const struct median *job, int left, int top, uint64_t *keys, int *ranks)
{
    struct extent reached = job->reached, image = extent_of(job->from);
    int count = 0, size = reached.width * reached.height;
    for (int y = 0; y < reached.height; y++)
        for (int x = 0; x < reached.width; x++) {
            int place = x * reached.height + y;
            ranks[place] = NO_RANK;
            if (extent_holds(image, left + x, top + y) &&
                !isnan(patch_row(job->from, top + y)[left + x]))
                keys[count++] = sort_key(patch_row(job->from, top + y)[left + x], place);
        }
    sort_keys(keys, keys + size, count);
    for (int rank = 0; rank < count; rank++)
        ranks[(uint32_t)keys[rank]] = rank;
    return count;
}

static void filter_tile(void *context, int index, void *scratch)
{
    const struct median *job = context;
    struct extent window = job->window;
    int left = index % job->tiles_across * job->tile, top = index / job->tiles_across * job->tile;
    struct window tile =
        window_overlap((struct window){left, top, job->tile, job->tile}, job->from->window);
    size_t column = job->reached.height, size = job->reached.width * column;
    uint64_t *sorted = scratch, *words = sorted + size;
    int *ranks = (int *)(words + size);
    int count = rank_values(job, left - window.width / 2, top - window.height / 2, sorted, ranks);
    for (int y = 0; y < tile.height; y++) {
        const float *from = patch_row(job->from, top + y) + left;
        float *to = patch_row(job->to, top + y) + left;
        struct rank_set set = {.words = memset(words, 0, sizeof *words * (count / 64 + 1))};
        for (int x = 0; x < window.width - 1; x++)
            toggle(&set, ranks + x * column + y, window.height, 1);
        for (int x = 0; x < tile.width; x++) {
            toggle(&set, ranks + (x + window.width - 1) * column + y, window.height, 1);
            to[x] = isnan(from[x]) ? NAN : middle_of(&set, sorted);
            toggle(&set, ranks + x * column + y, window.height, -1);
        }
    }
}

bool cpu_median(const struct workspace *ws, const struct patch *from, struct extent window,
                const struct patch *to, struct error *err)
{
    int tile = max_int(LEAST_TILE, 3 * max_int(window.width, window.height));
    struct median job = {from,   to,
                         window, {tile + window.width - 1, tile + window.height - 1},
                         tile,   ceil_div(from->window.width, tile)};
    size_t each = 2 * sizeof(uint64_t) + sizeof(int);
    return parallel_image(
        ws, from,
        (struct parallel_loop){filter_tile, &job,
                               job.tiles_across * ceil_div(from->window.height, tile),
                               each * job.reached.width * job.reached.height},
        err);
}
