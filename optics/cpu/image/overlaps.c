/* One thread sums each pair, so the order of the additions is fixed. */
#include "optics/backend/overlaps.h"

#include "optics/cpu/image/rows.h"

struct summing {
    const struct overlap *pairs;
    bool with_slopes;
    struct overlap_sums *sums;
};

static inline struct overlap_sums sum_box(struct overlap pair, bool with_slopes)
{
    struct overlap_sums sums = {0};
    for (int row = pair.box.top; row < pair.box.top + pair.box.height; row++)
        for (int column = pair.box.left; column < pair.box.left + pair.box.width; column++)
            overlap_add(&sums, &pair, with_slopes, row, column);
    return sums;
}

VECTORISED static void sum_pair(void *context, int index, void *scratch)
{
    (void)scratch;
    const struct summing *job = context;
    job->sums[index] =
        job->with_slopes ? sum_box(job->pairs[index], true) : sum_box(job->pairs[index], false);
}

bool cpu_sum_overlaps(const struct workspace *ws, const struct overlap *pairs, int count,
                      bool with_slopes, struct overlap_sums *sums, struct error *err)
{
    struct patch all = {NULL, {0, 0, pairs->box.width * count, pairs->box.height}};
    return parallel_image(
        ws, &all,
        (struct parallel_loop){sum_pair, &(struct summing){pairs, with_slopes, sums}, count, 0},
        err);
}
