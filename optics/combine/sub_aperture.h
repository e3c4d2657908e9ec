/* One map of a stitch, and where it lies on the part. */
#pragma once

#include "optics/fit/part.h"

/* What a stitch finds of each map. The tilts are over its radius, and the moves in the stitch's
 * pixels. */
enum unknown { PISTON, TILT_ACROSS, TILT_DOWN, MOVE_ACROSS, MOVE_DOWN, UNKNOWNS };

struct sub_aperture {
    /* The stitch's pixels are square, with rows that run down. */
    struct projection stated; /* takes a pixel of its own to its stated place among them */
    struct place at;          /* of its frame's centre, as stated */
    struct patch heights;     /* in the back end's memory, in nanometres less the offset */
    struct patch blurred;     /* of half the size */

    double offset_nm;
    double rms_nm; /* less a sphere */
    double power_nm;
    double range_nm;
    size_t pixels;
    struct circle circle;
    struct window box; /* bounds its pixels */

    double found[UNKNOWNS];
    bool is_refined;
    double mismatch_nm; /* the RMS of its differences from its neighbours */
};

/* The floats that it holds for a frame of this size. */
size_t sub_aperture_floats(struct window frame);

/* `centre` is the pixel of its own that lies at `at`. `zoom` is its columns' pitch over the
 * stitch's. */
struct sub_aperture sub_aperture_at(struct grid grid, struct place centre, double zoom,
                                    double angle_deg, struct place at, float *memory);

/* Fills its images with the pixels that took part in the fit. */
bool sub_aperture_take(struct sub_aperture *map, const struct analysis *analysis,
                       struct error *err);

/* From a pixel of its heights, or of their blurred copy, to its place as it has been found so far.
 */
struct projection sub_aperture_place(const struct sub_aperture *map, bool blurred);

/* Its circle, and a box that holds its pixels, among the stitch's. */
struct circle sub_aperture_circle(const struct sub_aperture *map);
struct window sub_aperture_bounds(const struct sub_aperture *map);

/* The plane that it has been found to need, over the stitch's pixels. */
struct plane sub_aperture_plane(const struct sub_aperture *map);

/* The pixels that could lie in a box that is taken to another grid. */
struct window window_projected(struct window box, const struct projection *map);
