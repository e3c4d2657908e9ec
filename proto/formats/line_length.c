/*
 * There are two signs. Where the part reaches the frame's edge, the list jumps at the end of each
 * true line. And lines of the wrong length shear the map, which roughens it and its outline.
 */
#include "proto/formats/line_length.h"

#include <math.h>

/* A mark, a few dropouts or the rounding of the last digit must decide nothing. */
enum { FEW_PIXELS = 32, FEW_JUMPS = 4 };
#define ROUNDING_WAVES 1e-5

/* The list as lines of one length. */
struct lines {
    size_t length;
    size_t outline, curved; /* pixels */
    double curvature;       /* its sum, from line to line */
};

static double curvature_at(const double *pixel, size_t step)
{
    return fabs(*(pixel - step) - 2 * *pixel + pixel[step]);
}

/* The lines that end in a jump, far sharper than any bend within them, less those that do not. */
static long count_jumps(const double *waves, size_t count, size_t length)
{
    long jumps = 0;
    for (size_t last = length - 1; last + 1 < count; last += length) {
        double across = curvature_at(waves + last, 1), within = 0;
        for (size_t back = 1; back < length - 1; back++)
            within = fmax(within, curvature_at(waves + last - back, 1));
        if (across + within > ROUNDING_WAVES)
            jumps += across > 2 * within ? 1 : -1;
    }
    return jumps;
}

/* Counts a pixel in, and gives how badly it fits between the lines on either side. */
static double add_pixel(struct lines *lines, const double *pixel)
{
    double curvature = curvature_at(pixel, lines->length);
    if (!isnan(curvature)) {
        lines->curved++;
        lines->curvature += curvature;
        return curvature;
    }
    bool on_outline = !isnan(*pixel) != !isnan(pixel[lines->length]);
    lines->outline += on_outline;
    return on_outline ? INFINITY : 0;
}

/* The mean curvature times the outline's length. */
static double misfit(const struct lines *lines)
{
    return lines->curved == 0 ? INFINITY
                              : (lines->curvature / (double)lines->curved + ROUNDING_WAVES) *
                                    ((double)lines->outline + FEW_PIXELS / 2.0);
}

static bool fit_clearly_better(const struct lines *these, const struct lines *others)
{
    return 1.5 * misfit(these) < misfit(others);
}

bool lines_are_columns(const double *waves, size_t width, size_t height)
{
    struct lines rows = {.length = width}, columns = {.length = height};
    size_t count = width * height, longer = width > height ? width : height;
    long lead = 0; /* the pixels that fit better in columns, less those that do in rows */
    for (size_t i = longer; i + longer < count; i++) {
        double gain = add_pixel(&rows, waves + i) - add_pixel(&columns, waves + i);
        lead += (gain > ROUNDING_WAVES) - (gain < -ROUNDING_WAVES);
    }
    long row_jumps = count_jumps(waves, count, width),
         column_jumps = count_jumps(waves, count, height);
    if (row_jumps >= column_jumps && row_jumps > (rows.outline > 0 ? FEW_JUMPS : 0))
        return false;
    if (column_jumps > FEW_JUMPS && column_jumps > row_jumps + FEW_JUMPS)
        return !fit_clearly_better(&rows, &columns);
    return lead > FEW_PIXELS && fit_clearly_better(&columns, &rows);
}
