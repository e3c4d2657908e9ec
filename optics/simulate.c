#include "optics/simulate.h"

#include "optics/base/random.h"
#include "optics/map/frame.h"
#include "optics/pupil/pupil_spec.h"

#include <stdlib.h>

enum { BATCH = 256 };

/* `values` has room for BATCH of each term. */
static void draw_batch(const struct simulation *simulation, int row, int first, int count,
                       double *values, uint64_t *random, float *pixels)
{
    const struct circle *circle = &simulation->circle;
    double x[BATCH], y[BATCH], heights[BATCH] = {0};
    for (int i = 0; i < BATCH; i++) {
        x[i] = (first + i - circle->cx) / circle->radius;
        y[i] = (circle->cy - row) * circle->aspect / circle->radius;
    }
    zernike_evaluate(simulation->terms, simulation->term_count, x, y, count, values);
    for (int term = 0; term < simulation->term_count; term++)
        for (int i = 0; i < count; i++)
            heights[i] += simulation->coeffs_nm[term] * values[term * count + i];
    for (int i = 0; i < count; i++) {
        if (simulation->noise_nm > 0)
            heights[i] += simulation->noise_nm * random_normal(random);
        bool lost = simulation->dropouts > 0 && random_uniform(random) < simulation->dropouts;
        pixels[first + i] = lost ? NAN : (float)heights[i];
    }
}

bool simulate_frame(const struct simulation *simulation, uint64_t *random, float *pixels)
{
    double *values = malloc(sizeof *values * BATCH * max_int(simulation->term_count, 1));
    if (!values)
        return false;
    for (int row = 0; row < simulation->height; row++, pixels += simulation->width) {
        fill_pixels(pixels, simulation->width, NAN);
        struct span span = pupil_span(simulation->circle, row, simulation->width);
        for (int first = span.first; first <= span.last; first += BATCH)
            draw_batch(simulation, row, first, min_int(BATCH, span.last - first + 1), values,
                       random, pixels);
    }
    free(values);
    return true;
}
