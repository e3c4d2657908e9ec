/* What steps and metrics do with a part: draw its fit, and make other parts from it. */
#pragma once

#include "optics/backend/image_ops.h"
#include "optics/fit/fit.h"

/* Sets of enum aberration. */
enum {
    PLANE_TERMS = 1 << ABERRATION_PISTON | 1 << ABERRATION_TILT,
    QUADRATIC_TERMS = PLANE_TERMS | 1 << ABERRATION_POWER | 1 << ABERRATION_ASTIGMATISM,
};

/* A part that has just been fitted on this workspace, and where to put warnings about it. */
struct analysis {
    struct workspace *ws;
    const struct part *part;
    const struct grid *grid; /* the part's */
    const struct fit_result *fit;
    struct warnings *warnings;
};

bool analysis_open(struct analysis *analysis, struct workspace *ws, const struct part *part,
                   struct warnings *warnings, struct error *err);

/* The shorter and the longer side, in columns, of the rectangle that bounds the part. */
void analysis_sides(const struct analysis *analysis, double *shorter, double *longer);

/* Allocates an image of the map's size. */
bool image_alloc_like(const struct workspace *ws, const struct map *map, struct patch *image,
                      struct error *err);

/* Frees a map's samples before the task ends, if they are the workspace's. */
void map_free(const struct workspace *ws, const struct map *map);

/* The map's pixels under a mask, with no data elsewhere. */
bool map_masked(struct workspace *ws, const struct map *map, const struct bitmask *mask,
                struct map *masked, struct error *err);

/* The same with the pixels of the last fit. */
bool map_in_pupil(struct workspace *ws, const struct map *map, struct map *masked,
                  struct error *err);

/* Clears the marks that lie off those pixels. */
bool keep_pupil(const struct workspace *ws, struct bitmask *marks, struct error *err);

/* Draws a view of the part's fit in a new image, and describes it as fit_render does. */
bool part_render(struct workspace *ws, const struct part *part, enum fit_view view,
                 struct frame *drawn, struct error *err);

/* Draws a view of the part's fit in a new image of nanometres, less *offset_nm, which may be NULL.
 */
bool part_draw(struct workspace *ws, const struct part *part, enum fit_view view,
               struct patch *image, double *offset_nm, struct error *err);

/* The pixels whose residual is within the limit, for the caller to free. NULL on failure. */
struct bitmask *part_inliers(struct workspace *ws, const struct part *part, double limit_nm,
                             struct error *err);

/*
 * Makes *levelled the part with these aberrations removed as well. Where the pixels cannot tell
 * them apart, it removes no more than the part did.
 */
bool part_removing(struct workspace *ws, const struct part *part, unsigned more,
                   struct part *levelled, struct error *err);

/* The heights' range in nanometres, among the pixels that took part in this fit of the part. */
static inline double part_range_nm(const struct part *part, const struct fit_result *fit)
{
    return (fit->highest - fit->lowest) * fabs(part->map.frame.scale_nm);
}

/* The map's pixels that have data within these heights, for the caller to free. NULL on failure. */
struct bitmask *map_within(struct workspace *ws, const struct map *map, double low_nm,
                           double high_nm, struct error *err);

/* Likewise those where a second difference along either axis is over this. */
struct bitmask *map_cliffs(struct workspace *ws, const struct map *map, double least_nm,
                           struct error *err);
