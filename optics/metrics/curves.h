/* Tables of numbers from a drawn map, or from a spectrum. */
#pragma once

#include "optics/backend/image_ops.h"

enum { CURVE_MOST_COLUMNS = 5 };

struct curve {
    struct curve_column {
        const char *name;
        bool in_map_unit; /* else its name holds its unit, if it has one */
    } columns[CURVE_MOST_COLUMNS];
    int column_count, row_count;
    double rows[][CURVE_MOST_COLUMNS]; /* NaN where there is no value */
};

/* Each is NULL on failure. Release with free(). */

/* With these columns, and so many rows of zeros. */
struct curve *curve_new(struct curve shape, struct error *err);

/* At even steps of a pixel or a little less, from one place to another, both included. */
struct curve *curve_profile(const struct workspace *ws, const struct frame *map, struct place from,
                            struct place to, double pixel_mm, double aspect, struct error *err);

/* Equal bins from the least value to the greatest, which the last of them holds too. */
struct curve *curve_histogram(const struct workspace *ws, const struct frame *map, int bins,
                              struct error *err);

/* The mean over rings of frequency, and the RMS in each, as far as two pixels to a period. */
struct curve *curve_radial_psd(const struct workspace *ws, const struct spectrum *spectrum,
                               struct error *err);
