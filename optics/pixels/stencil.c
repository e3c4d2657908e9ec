/* Derivatives from a pixel's neighbours. NaN in any that is read makes the answer NaN. */
#include "optics/pixels/share.h"

enum { LANES = 8 };

struct differentiation {
    const struct patch *from, *to;
    struct stencil stencil;
    struct magnitudes bands[MOST_BANDS];
};

/* Of every pixel but the row's two ends. */
VECTORISED static void differentiate(const struct stencil *stencil, const float *here, int width,
                                     float *restrict values)
{
    const float *above = here - width, *below = here + width;
    const float per_column = (float)(1 / stencil->pitch[0]),
                per_row = (float)(1 / stencil->pitch[1]);
    const float side = stencil->side, straight = 1 - 2 * side;
    const enum derivative wanted = stencil->derivative;
    if (wanted == DERIVATIVE_LAPLACIAN) {
        for (int i = 1; i < width - 1; i++)
            values[i] =
                (here[i - 1] - here[i] + (here[i + 1] - here[i])) * per_column * per_column +
                (above[i] - here[i] + (below[i] - here[i])) * per_row * per_row;
        return;
    }
    /* Weights of 0 and 1 pick the derivative, and still pass on a NaN from any of the five. */
    const float of_x = wanted == DERIVATIVE_X, of_y = wanted == DERIVATIVE_Y,
                of_both = 1 - of_x - of_y;
    for (int i = 1; i < width - 1; i++) {
        float x = here[i + 1] - here[i - 1], y = above[i] - below[i];
        if (side > 0) {
            float rising = above[i + 1] - below[i - 1], falling = below[i + 1] - above[i - 1];
            x = straight * x + side * (rising + falling);
            y = straight * y + side * (rising - falling);
        }
        x *= per_column / 2, y *= per_row / 2;
        values[i] = of_x * x + of_y * y + of_both * sqrtf(x * x + y * y) + 0 * here[i];
    }
}

/* `count` is a multiple of LANES. */
VECTORISED static void add_magnitudes(const float *values, int count, struct magnitudes *total)
{
    double squares[LANES] = {0};
    float largest[LANES] = {0}, found[LANES] = {0};
    for (int first = 0; first < count; first += LANES)
        for (int i = 0; i < LANES; i++) {
            float value = values[first + i], magnitude = fabsf(zero_if_nan(value));
            squares[i] += (double)magnitude * magnitude;
            largest[i] = largest[i] > magnitude ? largest[i] : magnitude;
            found[i] += isnan(value) ? 0.0F : 1.0F;
        }
    for (int i = 0; i < LANES; i++)
        *total = (struct magnitudes){total->squares + squares[i], fmax(total->largest, largest[i]),
                                     total->count + found[i]};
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
        fill_with(values + known, padded - known, NAN);
        if (inner)
            differentiate(&job->stencil, patch_row(job->from, row), window.width, values);
        add_magnitudes(values, padded, &job->bands[band]);
        for (int i = 0; job->to && i < window.width; i++)
            patch_row(job->to, row)[i] = values[i];
    }
}

bool pixels_differentiate(const struct workshop *shop, const struct patch *from,
                          struct stencil stencil, const struct patch *to,
                          struct magnitudes *magnitudes, struct error *err)
{
    struct differentiation job = {from, to, .stencil = stencil};
    int bands = pieces_of(from->window.height, BAND_ROWS);
    if (!share_out(shop, from,
                   (struct shares){differentiate_band, &job, bands,
                                   sizeof(float) * round_up(from->window.width, LANES)},
                   err))
        return false;
    *magnitudes = (struct magnitudes){0};
    for (int band = 0; band < bands; band++) {
        magnitudes->squares += job.bands[band].squares;
        magnitudes->largest = fmax(magnitudes->largest, job.bands[band].largest);
        magnitudes->count += job.bands[band].count;
    }
    return true;
}
