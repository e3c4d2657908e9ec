/* One map of a large part, from overlapping ones. docs/combining.md has the method. */
#pragma once

#include "optics/combine/seams.h"

enum { STITCH_MOST_MAPS = 256 };

struct stitch {
    struct sub_aperture *maps; /* two or more. The first keeps its place and its plane. */
    int count;
    bool refines;

    int rounds;                 /* of refinement */
    double mismatch_nm;         /* the RMS over every seam */
    double blurred_mismatch_nm; /* the same, of the blurred maps */
    double uncertainty_nm; /* the largest standard error that the seams leave at any map's rim */
};

/* Finds every map's plane, and its place if that is asked for. */
bool stitch_solve(struct stitch *stitch, const struct workspace *ws, struct warnings *warnings,
                  struct error *err);

/* Moves the maps that are to be refined, until they settle. */
bool stitch_move_maps(struct stitch *stitch, struct seams *seams, const struct workspace *ws,
                      int most_rounds, struct seam_fit *fit, struct error *err);

/* Half of its longer side. */
double stitch_reach_px(const struct stitch *stitch);

/* Allocates the image, which is less the first map's offset. Its window says where it lies among
 * the stitch's pixels. */
bool stitch_blend(const struct stitch *stitch, const struct workspace *ws, struct patch *image,
                  struct error *err);
