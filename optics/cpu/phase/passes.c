/* The operations on phase in which each row can be done by itself. */
#include "optics/cpu/phase/phase.h"

#include <string.h>

struct surveying {
    struct frame frame;
    float fringe;
    struct phase_survey *rows;
};

/* A float's bits, as an integer in the same order, since only integer extremes can be vectorised.
 */
static int ordered(int bits)
{
    return bits ^ ((bits >> 31) & INT32_MAX);
}

union float_bits {
    float value;
    int bits;
};

VECTORISED static void survey_row(const void *context, int row)
{
    const struct surveying job = *(const struct surveying *)context;
    const float *here = frame_row(&job.frame, row), marker = job.frame.marker,
                *below = frame_row(&job.frame, min_int(row + 1, job.frame.height - 1));
    const int none = (union float_bits){INFINITY}.bits;
    int low = none, high = ordered(none | INT32_MIN);
    unsigned pixels = 0, breaks = 0;
    for (int i = 0; i < job.frame.width; i++) {
        int has_data = -(int)pixel_has_data(here[i], marker),
            own = ordered((union float_bits){here[i]}.bits) & has_data;
        low = min_int(low, own | (INT32_MAX & ~has_data));
        high = max_int(high, own | (INT32_MIN & ~has_data));
        pixels -= has_data;
        breaks += is_break(here[i], below[i], marker, job.fringe);
    }
    for (int i = 1; i < job.frame.width; i++)
        breaks += is_break(here[i - 1], here[i], marker, job.fringe);
    job.rows[row] =
        (struct phase_survey){(union float_bits){.bits = ordered(low)}.value,
                              (union float_bits){.bits = ordered(high)}.value, pixels, breaks};
}

bool cpu_phase_survey(const struct workspace *ws, const struct frame *frame, float fringe,
                      struct phase_survey *survey, struct error *err)
{
    struct surveying job = {*frame, fringe, alloc_zeroed(frame->height * sizeof *job.rows, err)};
    if (!job.rows)
        return false;
    parallel_rows(ws, image_in(frame).window, survey_row, &job);
    *survey = survey_none();
    for (int row = 0; row < frame->height; row++)
        *survey = survey_join(*survey, job.rows[row]);
    free(job.rows);
    return true;
}

bool cpu_phase_clear(const struct workspace *ws, void *memory, size_t bytes, struct error *err)
{
    (void)ws, (void)err;
    memset(memory, 0, bytes);
    return true;
}

#define X(name)                                                                                    \
    VECTORISED static void name##_row(const void *context, int row)                                \
    {                                                                                              \
        const struct unwrapping job = *(const struct unwrapping *)context;                         \
        INDEPENDENT                                                                                \
        for (int column = 0; column < job.wrapped.width; column++)                                 \
            unwrap_##name(&job, row, column);                                                      \
    }
UNWRAP_PASSES(X)
#undef X

void cpu_phase_pass(const struct workspace *ws, enum unwrap_pass pass, const struct unwrapping *job)
{
#define X(name) name##_row,
    static void (*const rows[])(const void *, int) = {UNWRAP_PASSES(X)};
#undef X
    parallel_rows(ws, image_in(&job->wrapped).window, rows[pass], job);
}

bool cpu_phase_gather(const struct workspace *ws, const struct frame *frame,
                      const struct position *places, int count, float *values, struct error *err)
{
    (void)ws, (void)err;
    for (int i = 0; i < count; i++)
        values[i] = frame_row(frame, places[i].row)[places[i].column];
    return true;
}

bool cpu_phase_shift(const struct workspace *ws, const struct patch *image,
                     const struct shifted_run *runs, int count, struct error *err)
{
    (void)ws, (void)err;
    for (const struct shifted_run *run = runs; run < runs + count; run++)
        for (int column = run->columns.first; column <= run->columns.last; column++)
            patch_row(image, run->row)[column] += run->shift;
    return true;
}

#define ENTRY(name) .name = cpu_phase_##name,
const struct phase_ops cpu_phase_ops = {PHASE_OPS(ENTRY)};
