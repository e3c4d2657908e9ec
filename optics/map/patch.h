/* Maps that know where on the camera they lie, so that different crops can be combined. */
#pragma once

#include "optics/base/warning.h"
#include "optics/map/circle.h"
#include "optics/map/frame.h"

/* A rectangle of camera pixels. */
struct window {
    int left, top, width, height;
};

/* What a frame says of the camera that took it. */
struct grid {
    struct window window;
    bool located; /* otherwise the frame gave no offset, and stands for the whole camera */
    double pixel_mm, aspect; /* the first is NaN when it is unknown */
};

/* Nanometres, row 0 first, with NaN for no data. Someone else owns the pixels. */
struct patch {
    float *pixels;
    struct window window;
};

/* height = slope_x * column + slope_y * row + level, in a patch's own columns and rows. */
struct plane {
    double level, slope_x, slope_y;
};

SHARED_INLINE size_t window_size(struct window window)
{
    return (size_t)window.width * window.height;
}

SHARED_INLINE float *patch_row(const struct patch *patch, int row)
{
    return patch->pixels + (size_t)row * patch->window.width;
}

/* In its own columns and rows. */
static inline struct place window_middle(struct window window)
{
    return (struct place){(window.width - 1) / 2.0, (window.height - 1) / 2.0};
}

/* A circle on the camera, in a window's own columns and rows. */
static inline struct circle circle_within(struct circle circle, struct window window)
{
    return (struct circle){circle.cx - window.left, circle.cy - window.top, circle.radius,
                           circle.aspect};
}

/* Has no width and no height when they do not meet. */
struct window window_overlap(struct window a, struct window b);

/* The columns of `window`, on one of its rows, that `other` covers. */
struct span shared_span(struct window window, int row, struct window other);

/* Fills a row with NaN on either side of the span. */
void blank_outside(float *pixels, int width, struct span span);

/* The pixels whose centres the circle could hold, and `margin` more on each side. */
struct window window_around(const struct circle *circle, int margin);

/* Whether a pixel of one is the same spot on the other. If not, says how they differ. */
bool grids_match(const struct grid *a, const struct grid *b, struct error *err);

struct frame patch_frame(const struct patch *patch);

/*
 * Fills the patch from a frame that lies at `window`, with NaN where the frame does not reach.
 * The frame's offset_nm is left out, since it may be too large for float32.
 */
void patch_copy(const struct patch *patch, const struct frame *frame, struct window window);

/* Heights to take off a frame: scale x (base_nm + patch). The patch is in the host's memory. */
struct subtrahend {
    struct patch patch;
    double base_nm, scale;
    uint64_t serial; /* from next_serial; one serial is always the same pixels */
};

/* The pitches of the columns and the rows. */
static inline void grid_pitch_mm(const struct grid *grid, double pitch[2])
{
    pitch[0] = grid->pixel_mm;
    pitch[1] = grid->pixel_mm * grid->aspect;
}

/* Fills *err, and returns false, if the pixel size is unknown. `what` needs it. */
bool require_pixel_mm(double pixel_mm, const char *what, struct error *err);
