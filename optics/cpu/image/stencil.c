/* Derivatives from a pixel's neighbours. */
#include "optics/cpu/image/rows.h"

enum { LANES = 4 };

struct differentiation {
    const struct patch *from, *to;
    struct stencil stencil;
    struct magnitudes bands[MOST_BANDS];
};

/* Of every pixel but the row's two ends. */
VECTORISED static void differentiate(const struct stencil *stencil, const float *here, int width,
                                     float *restrict values)
{
    const struct differences by = differences_of(stencil);
    if (stencil->derivative == DERIVATIVE_LAPLACIAN)
        for (int i = 1; i < width - 1; i++)
            values[i] = laplacian_at(by, here + i, width);
    else
        for (int i = 1; i < width - 1; i++)
            values[i] = slope_at(by, here + i, width);
}

/* `count` is a multiple of LANES. */
VECTORISED static void add_magnitudes(const float *values, int count, struct magnitudes *total)
{
    /* Spelt out in vectors, as the compiler would leave these sums scalar. */
    typedef float floats __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));
    typedef int flags __attribute__((vector_size(sizeof(floats))));
    typedef double doubles __attribute__((vector_size(2 * sizeof(floats))));
    doubles squares = {0};
    flags largest = {0}, found = {0}; /* the bits of magnitudes rise with them */
    for (int first = 0; first < count; first += LANES) {
        flags magnitudes = (flags)(*(const floats *)(values + first)) & INT32_MAX,
              present = (floats)magnitudes >= 0;
        magnitudes &= present;
        doubles wide = __builtin_convertvector((floats)magnitudes, doubles);
        squares += wide * wide;
        largest ^= (largest ^ magnitudes) & (magnitudes > largest);
        found -= present;
    }
    for (int i = 0; i < LANES; i++)
        *total = magnitudes_join(*total,
                                 (struct magnitudes){squares[i], ((floats)largest)[i], found[i]});
}

static void differentiate_band(void *context, int band, void *scratch)
{
    struct differentiation *job = context;
    struct window window = job->from->window;
    int padded = (int)round_up(window.width, LANES);
    float *values = scratch;
    for (int row = band * BAND_ROWS; row < min_int((band + 1) * BAND_ROWS, window.height); row++) {
        bool inner = row > 0 && row < window.height - 1;
        int known = inner ? window.width - 1 : 1;
        values[0] = NAN;
        fill_pixels(values + known, padded - known, NAN);
        if (inner)
            differentiate(&job->stencil, patch_row(job->from, row), window.width, values);
        add_magnitudes(values, padded, &job->bands[band]);
        for (int i = 0; job->to && i < window.width; i++)
            patch_row(job->to, row)[i] = values[i];
    }
}

bool cpu_differentiate(const struct workspace *ws, const struct patch *from, struct stencil stencil,
                       const struct patch *to, struct magnitudes *magnitudes, struct error *err)
{
    struct differentiation job = {from, to, .stencil = stencil};
    int bands = ceil_div(from->window.height, BAND_ROWS);
    if (!parallel_image(ws, from,
                        (struct parallel_loop){differentiate_band, &job, bands,
                                               sizeof(float) * round_up(from->window.width, LANES)},
                        err))
        return false;
    *magnitudes = (struct magnitudes){0};
    for (int band = 0; band < bands; band++)
        *magnitudes = magnitudes_join(*magnitudes, job.bands[band]);
    return true;
}
