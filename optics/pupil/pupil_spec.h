/* How the pixels that take part in a fit, and its unit circle, are to be chosen. */
#pragma once

#include "optics/map/islands.h"
#include "optics/map/region.h"

enum aperture_kind { APERTURE_AUTO, APERTURE_INSCRIBED, APERTURE_GIVEN };

/* The largest centre coordinate or radius. Past it, column - cx is not exact in float32. */
#define APERTURE_MAX_PX 1e6

/* The most passes of close, open and dilate, which work on a mask with so wide a margin. */
enum { MOST_GROWTH_PX = 1024 };

struct aperture {
    enum aperture_kind kind;
    double cx, cy, radius; /* zero unless given */
};

enum rectangle_kind { RECTANGLE_NONE, RECTANGLE_SHARE, RECTANGLE_CENTRED, RECTANGLE_GIVEN };

/* Unless its centre is given, it lies in the middle of the rectangle that bounds the part. */
struct rectangle {
    enum rectangle_kind kind;
    double cx, cy;
    double width, height; /* in columns and rows, or as shares of that bounding rectangle */
};

struct mask;
struct selection;

/* What the frame had lost before it came to the fit. The pointers are borrowed, or NULL. */
struct losses {
    struct mask *uncovered;            /* had data, but lie outside what was subtracted */
    int margin;                        /* the trim that what was subtracted had had */
    int trim;                          /* that an average's maps had */
    const struct selection *selection; /* as it was found before the frame was reshaped */
    uint64_t hash;                     /* of those masks: what is compared afterwards */
};

/* The steps apply in this order. */
struct pupil_spec {
    const struct bitmask *mask; /* NULL, or borrowed while the pupil is found */
    uint64_t mask_serial;       /* that mask's, or 0: what is compared afterwards */
    struct shift mask_shift;
    int close, open;
    int islands; /* enum islands_choice */
    int dilate, trim;
    struct rectangle rectangle;
    struct aperture aperture;
    double clear_aperture; /* scales the radius */
    double clear_radius;   /* or replaces it, unless it is 0 */
    double obscuration;    /* a fraction of the unscaled radius */
    double pixel_aspect;

    /* Whether the frame is the user's, whose outline may be doubted, and not one made from it. */
    bool doubts_outline;
    bool shares_after_trim; /* for a stored result that says nothing of the part before it */
    struct losses losses;
};

/* Whether a drawing says how much of the part is to be judged. */
static inline bool pupil_spec_has_clear_circle(const struct pupil_spec *spec)
{
    return spec->clear_aperture < 1 || spec->clear_radius > 0;
}
