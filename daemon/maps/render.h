/*
 * The maps and curves of a measurement whose frame is still held. Only its upload is kept, so each
 * of these fits it again; the same frame and options give the same bits.
 */
#pragma once

#include "daemon/maps/measurement.h"
#include "daemon/maps/paint.h"
#include "optics/metrics/curves.h"
#include "proto/measurement/view_options.h"

struct drawn_map {
    struct buffer *npy;
    const char *name; /* for the file, of characters that need no escaping */
    struct grid grid;
    double wavelength_nm;
    enum map_view view;
    bool is_wavefront;
    struct place centre; /* of the part's circle */
};

/* Fills in all of *map but its name. */
bool render_map(struct measurement *measurement, struct view_spec view, struct drawn_map *map,
                struct error *err);

/* For a view that is drawn, straight from the lane's image. */
bool render_picture(struct measurement *measurement, const struct map_options *options,
                    struct picture *picture, struct error *err);

enum curve_kind { CURVE_PROFILE, CURVE_HISTOGRAM, CURVE_PSD, CURVE_MTF };

/* NULL on failure. Release it with free(). */
struct curve *render_curve(struct measurement *measurement, enum curve_kind kind,
                           const struct curve_options *options, struct error *err);
