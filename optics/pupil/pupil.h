/* Which pixels take part in a fit, and the unit circle that they are fitted on. */
#pragma once

#include "optics/map/cloud.h"
#include "optics/pupil/probes.h"
#include "optics/pupil/selection.h"

struct pupil {
    struct mask *mask; /* measured */
    uint64_t serial;   /* unique to it, as pupils that differ may share a mask */
    struct circle circle;
    double inner_share;  /* the obscuration's radius over that circle's */
    struct circle whole; /* of which a clear aperture is a share: given, or around the whole part */
    size_t pixels;
    double coverage;     /* the share of the circle that they fill */
    size_t valid_pixels; /* those of the frame that have data */
    struct bounds bounds;
    struct position first;    /* of its pixels */
    int pieces;               /* 0 if they were not counted */
    bool trimmed_within;      /* the trim has taken some of a clear aperture's rim */
    struct edge_samples edge; /* of all the data, if the spec doubts the outline */
};

bool pupil_spec_equal(const struct pupil_spec *a, const struct pupil_spec *b);

/* Takes every pixel in a circle, but for a central share of its radius. */
struct pupil_spec pupil_spec_of_ring(struct circle circle, double obscuration);

/* Scales pupil->circle to the clear aperture, and gives the obscuration's radius. */
double pupil_take_shares(struct pupil *pupil, const struct pupil_spec *spec);

/* `valid` marks the pixels with data. The caller releases pupil->mask, after a failure too. */
bool pupil_find(const struct workspace *ws, struct pupil *pupil, struct mask *valid,
                const struct pupil_spec *spec, struct warnings *warnings, struct error *err);

/* As pupil_find, for scattered points. It heeds the rectangle, the circles and the obscuration. */
bool cloud_pupil_find(const struct workspace *ws, struct pupil *pupil, struct mask *valid,
                      const struct pupil_spec *spec, struct warnings *warnings, struct error *err);
