/* The seams of a stitch, which are its pairs of overlapping maps, and the least squares over them
 * all. */
#pragma once

#include "optics/backend/overlaps.h"
#include "optics/combine/sub_aperture.h"

enum seam_kind {
    SEAMS_SHARP,   /* of the heights */
    SEAMS_BLURRED, /* of their blurred copies */
    SEAMS_SLOPED,  /* of those, with the slopes that show how a map should move */
};

/* Start zeroed but for the maps, and release with seams_clear. */
struct seams {
    struct sub_aperture *maps;
    int map_count;

    enum seam_kind kind;
    int count;
    int (*ends)[2];
    struct overlap *pairs;
    struct overlap_sums *sums;
};

/* Finds them anew, where the maps now lie, and takes their sums. */
bool seams_measure(struct seams *seams, const struct workspace *ws, enum seam_kind kind,
                   struct error *err);

static inline double seam_pixels(const struct seams *seams, int seam)
{
    return seams->sums[seam].products[0];
}

/* Of the differences in one map's seams, once the maps have their planes. Zero if there are none.
 */
enum { ALL_MAPS = -1 };
double seams_mean_square(const struct seams *seams, int map);

/* So many blurred pixels, each of 2 x 2, share one independent value. This is its variance. */
#define BLURRED_AREA 13.4
double seams_independent_variance(const struct seams *seams, double blurred_variance);

/* The sums of the products of a seam's slopes, less their own plane: across, both, and down. They
 * are for the stitch's pixels. */
void seam_relief(const struct seams *seams, int seam, double relief[3], double *noise);

struct seam_fit {
    double variance;      /* left at each pixel */
    double furthest_move; /* of any map, in this round */
    double
        error_gain; /* of sharp seams: the largest variance at any map's rim, for 1 at each pixel */
};

/*
 * Sets the plane of every map but the first. Sloped seams also move each that is_refined, and
 * `stiffness` then draws it towards its stated place.
 */
bool seams_solve(struct seams *seams, double stiffness, struct seam_fit *fit, struct error *err);

void seams_clear(struct seams *seams);
