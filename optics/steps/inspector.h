/* One frame's inspection on a lane: its conditioning, its metrics and its maps. */
#pragma once

#include "optics/backend/image_ops.h"
#include "optics/fit/fit.h"

enum { MOST_NUMBERS = 32 };

/* Sets of enum aberration. */
enum {
    PLANE_TERMS = 1 << ABERRATION_PISTON | 1 << ABERRATION_TILT,
    QUADRATIC_TERMS = PLANE_TERMS | 1 << ABERRATION_POWER | 1 << ABERRATION_ASTIGMATISM,
    FIGURE_TERMS = (1 << ABERRATION_COUNT) - 1,
};

/* An option that is a list. */
struct numbers {
    int count;
    double values[MOST_NUMBERS];
};

/* What has become of the frame. */
struct conditioned {
    struct extent extent;
    double pixel_mm, aspect; /* the first is NaN when it is unknown */
    bool regridded;
    struct projection from_input;
    struct circle whole; /* as in struct pupil */
    bool trimmed_within;
    size_t thresholded, clipped, filled; /* pixels */
    struct extent windows[2];            /* of a box or median low-pass and high-pass, or zero */
};

struct inspector {
    struct workshop shop;
    struct fitter *fitter;
    struct fit_spec spec;         /* for the frame as it now stands */
    struct fit_result *fit;       /* likewise */
    struct warnings fit_warnings; /* likewise */
    struct warnings warnings;     /* of the steps and the metrics */
    struct conditioned *state;
    double inner_share;         /* of the first fit's pupil */
    struct selection selection; /* of a reshaped frame, which the spec borrows */
    struct patch image;         /* that frame's pixels, once they are no longer the caller's */
};

/* Of the columns and the rows. */
static inline void inspector_pitch_mm(const struct inspector *inspector, double pitch[2])
{
    pitch[0] = inspector->state->pixel_mm;
    pitch[1] = inspector->state->pixel_mm * inspector->state->aspect;
}

/* The longest and shortest sides, in columns, of the rectangle that bounds the part. */
void inspector_sides(const struct inspector *inspector, double *shorter, double *longer);

/* Fills *err, and returns false, if the pixel size is unknown. `what` needs it. */
bool require_pixel_mm(double pixel_mm, const char *what, struct error *err);

/* Of the frame's size. */
bool inspector_borrow(const struct inspector *inspector, struct patch *image, struct error *err);

/* Borrows an image, and draws in it: nanometres, less *offset_nm, which may be NULL. */
bool inspector_draw(const struct inspector *inspector, enum fit_view view, struct patch *image,
                    double *offset_nm, struct error *err);

/*
 * Fits again with these aberrations removed as well, which changes what FIT_SURFACE and FIT_REMOVED
 * draw, and no result. Where the pixels cannot tell them apart it removes no more, and says so.
 */
bool inspector_remove_also(const struct inspector *inspector, unsigned more, bool *removed,
                           struct error *err);

/* Warns if `what` kept notably less than the whole part. */
void inspector_check_share(struct inspector *inspector, const char *what, double share);

/* A limit quoted to four digits must itself be within the limit. */
static inline bool within_range(double value, double least, double most)
{
    return value >= least * (1 - 5e-4) && value <= most * (1 + 5e-4);
}
