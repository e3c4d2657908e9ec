/* Each palette is a path through Ottosson's Oklab, along which lightness changes evenly. */
#include "proto/picture/palette.h"

#include <math.h>
#include <string.h>

const char *const palette_names[] = {"sequential", "diverging", "grey"};

struct shade {
    double lightness, chroma, hue_deg;
};

static struct shade shade_at(enum palette palette, double t)
{
    double away = fabs(2 * t - 1);
    switch (palette) {
    case PALETTE_SEQUENTIAL:
        return (struct shade){0.30 + 0.63 * t, 0.13 - 0.19 * t + 0.23 * t * t, 305 - 200 * t};
    case PALETTE_DIVERGING:
        return (struct shade){0.96 - 0.54 * away, away * (0.26 - 0.11 * away), t < 0.5 ? 260 : 28};
    default:
        return (struct shade){0.15 + 0.83 * t, 0, 0};
    }
}

static uint8_t encode(double linear)
{
    linear = fmin(fmax(linear, 0), 1);
    return (uint8_t)lround(
        255 * (linear < 0.0031308 ? 12.92 * linear : 1.055 * pow(linear, 1 / 2.4) - 0.055));
}

static void to_srgb(struct shade shade, uint8_t colour[4])
{
    static const double to_cones[3][2] = {{0.3963377774, 0.2158037573},
                                          {-0.1055613458, -0.0638541728},
                                          {-0.0894841775, -1.2914855480}},
                        to_rgb[3][3] = {{4.0767416621, -3.3077115913, 0.2309699292},
                                        {-1.2684380046, 2.6097574011, -0.3413193965},
                                        {-0.0041960863, -0.7034186147, 1.7076147010}};
    double hue = shade.hue_deg * M_PI / 180, a = shade.chroma * cos(hue),
           b = shade.chroma * sin(hue), cones[3];
    for (int i = 0; i < 3; i++)
        cones[i] = pow(shade.lightness + to_cones[i][0] * a + to_cones[i][1] * b, 3);
    for (int i = 0; i < 3; i++)
        colour[i] =
            encode(to_rgb[i][0] * cones[0] + to_rgb[i][1] * cones[1] + to_rgb[i][2] * cones[2]);
    colour[3] = UINT8_MAX;
}

void palette_fill(enum palette palette, uint8_t colours[COLOURS + 1][4])
{
    for (int i = 0; i < COLOURS; i++)
        to_srgb(shade_at(palette, i / (COLOURS - 1.0)), colours[i]);
    memset(colours[NO_DATA_COLOUR], 0, sizeof *colours);
}
