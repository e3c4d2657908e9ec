#include "optics/simulate_fringes.h"

#include "optics/base/random.h"

#include <stdlib.h>

/* In counts, at the middle of the beam. */
#define BIAS 120
#define MODULATION 95
#define STRAY_LIGHT 20
#define NOISE 1

/* RMS from frame to frame. The tilt is at the disc's edge. */
#define PISTON_RAD 0.05
#define TILT_RAD 0.02
#define FLICKER 0.01

/* A Gaussian beam, a little off centre, that falls to about 60% at the disc's edge. */
static double lighting(double x, double y)
{
    return exp(-0.5 * ((x - 0.1) * (x - 0.1) + y * y));
}

static void expose(const struct simulation *part, const struct acquisition *acquisition, int frame,
                   const float *heights_nm, uint64_t *random, uint8_t *counts)
{
    const struct circle *circle = &part->circle;
    double piston = PISTON_RAD * random_normal(random);
    double tilt_x = TILT_RAD * random_normal(random) + M_PI * acquisition->tilt_fringes;
    double tilt_y = TILT_RAD * random_normal(random);
    double gain = 1 + FLICKER * random_normal(random);
    for (int row = 0; row < part->height; row++)
        for (int column = 0; column < part->width; column++) {
            double x = (column - circle->cx) / circle->radius,
                   y = (circle->cy - row) * circle->aspect / circle->radius,
                   step_deg =
                       acquisition
                           ->steps_deg[acquisition->is_mosaic ? row % 2 * 2 + column % 2 : frame],
                   phase = 2 * M_PI * (*heights_nm++ / acquisition->fringe_nm + step_deg / 360) +
                           piston + tilt_x * x + tilt_y * y,
                   level = isnan(phase) ? STRAY_LIGHT : BIAS + MODULATION * cos(phase);
            level = gain * lighting(x, y) * level + NOISE * random_normal(random);
            *counts++ = (uint8_t)fmin(fmax(round(level), 0), UINT8_MAX);
        }
}

bool simulate_fringes(const struct simulation *part, const struct acquisition *acquisition,
                      uint64_t *random, uint8_t *counts)
{
    size_t area = (size_t)part->width * part->height;
    float *heights_nm = malloc(sizeof *heights_nm * area);
    bool ok = heights_nm && simulate_frame(part, random, heights_nm);
    for (int frame = 0; ok && frame < acquisition->frames; frame++)
        expose(part, acquisition, frame, heights_nm, random, counts + frame * area);
    free(heights_nm);
    return ok;
}
