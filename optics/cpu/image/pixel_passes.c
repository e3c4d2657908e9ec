#include "optics/backend/pixel_passes.h"

#include "optics/cpu/image/rows.h"

#include <stdlib.h>

#define X(name)                                                                                    \
    VECTORISED static void name##_row(const void *context, int row)                                \
    {                                                                                              \
        const struct pixel_job job = *(const struct pixel_job *)context;                           \
        struct window area = pixel_area(&job);                                                     \
        INDEPENDENT                                                                                \
        for (int column = area.left; column < area.left + area.width; column++)                    \
            pixel_##name(&job, area.top + row, column);                                            \
    }
PIXEL_PASSES(X)
#undef X

void cpu_each_pixel(const struct workspace *ws, int pass, const struct pixel_job *job)
{
#define X(name) name##_row,
    static void (*const rows[])(const void *, int) = {PIXEL_PASSES(X)};
#undef X
    parallel_rows(ws, pixel_area(job), rows[pass], job);
}

/* Columns so far apart share a running sum, which fixes the order for vectors of any width. */
enum { WAYS = 32 };

struct summing {
    const struct pixel_job *job;
    double *bands; /* the sums of each band of rows */
};

#define X(name, count)                                                                             \
    VECTORISED static void name##_band(void *context, int band, void *scratch)                     \
    {                                                                                              \
        (void)scratch;                                                                             \
        const struct summing *summing = context;                                                   \
        const struct pixel_job job = *summing->job;                                                \
        struct window area = pixel_area(&job);                                                     \
        _Alignas(64) double ways[count][WAYS] = {0};                                               \
        for (int row = band * BAND_ROWS; row < min_int((band + 1) * BAND_ROWS, area.height);       \
             row++)                                                                                \
            for (int first = 0; first < area.width; first += WAYS) {                               \
                int width = min_int(WAYS, area.width - first);                                     \
                INDEPENDENT                                                                        \
                for (int way = 0; way < width; way++) {                                            \
                    double summands[count];                                                        \
                    summands_##name(&job, area.top + row, area.left + first + way, summands);      \
                    _Pragma("GCC unroll 64") for (int i = 0; i < (count); i++) ways[i][way] +=     \
                        summands[i];                                                               \
                }                                                                                  \
            }                                                                                      \
        for (int i = 0; i < (count); i++)                                                          \
            for (int way = 0; way < WAYS; way++)                                                   \
                summing->bands[band * (count) + i] += ways[i][way];                                \
    }
PIXEL_SUMS(X)
#undef X

bool cpu_sum_pixels(const struct workspace *ws, int pass, const struct pixel_job *job, double *sums,
                    struct error *err)
{
#define X(name, count) {name##_band, count},
    static const struct {
        void (*band)(void *, int, void *);
        int count;
    } passes[] = {PIXEL_SUMS(X)};
#undef X
    struct patch area = {NULL, pixel_area(job)};
    int count = passes[pass].count, bands = ceil_div(area.window.height, BAND_ROWS);
    struct summing summing = {job, calloc((size_t)bands * count, sizeof(double))};
    if (!summing.bands)
        return error_no_memory(err);
    bool ok = parallel_image(ws, &area,
                             (struct parallel_loop){passes[pass].band, &summing, bands, 0}, err);
    for (int i = 0; i < count; i++) {
        sums[i] = 0;
        for (int band = 0; band < bands; band++)
            sums[i] += summing.bands[band * count + i];
    }
    free(summing.bands);
    return ok;
}
