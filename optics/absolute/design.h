/*
 * What a set of measurements can tell about its flats, term by term. docs/absolute-method.md has
 * the equations. Nothing here touches a pixel.
 */
#pragma once

#include "optics/backend/cgls.h"
#include "optics/base/error.h"
#include "optics/basis/zernike.h"

/* Piston and tilt belong to each cavity's alignment, so a flat's terms start here. */
enum { FIRST_FIGURE_ORDER = 2, FIRST_FIGURE_TERM = 3 };

/* A term's gain is its noise over a map's. Past WEAK_GAIN it is flagged as weak, and past
 * DOUBTFUL_GAIN it puts its flat in doubt. */
#define WEAK_GAIN 3.0
#define DOUBTFUL_GAIN 10.0

/* Nanometres at unit RMS, in ANSI order. */
typedef double coeffs[ZERNIKE_MAX_TERMS];

static inline int terms_to_order(int order)
{
    return (order + 1) * (order + 2) / 2;
}

static inline int ansi_index(int n, int m)
{
    return (n * (n + 2) + m) / 2;
}

/* One measurement: the test flat in its pose, facing the reference. */
struct setup {
    int reference, test;
    struct pose pose;
};

/* How the reference appears. Left to right is the convention; the others explain sets that do
 * not close. */
enum mirror { MIRROR_LEFT_RIGHT, MIRROR_UP_DOWN, MIRROR_NONE };

struct set {
    int order, flats, maps;
    enum mirror mirror;
    struct setup setups[SET_MAX_MAPS];
};

struct design;

/* Takes the setups' angles, but not their shifts. NULL on failure. */
struct design *design_new(const struct set *set, struct error *err);
void design_free(struct design *design);

/*
 * The flats that best explain the maps, and what they leave of each map. Terms that the set cannot
 * see get the smallest values that explain it. `closures` may be `maps`.
 */
void design_solve(const struct design *design, coeffs *maps, coeffs *flats, coeffs *closures);

/* How many more numbers the maps hold than the flats can explain. */
int design_redundancy(const struct design *design);

/*
 * The noise in a flat's coefficient when each map's coefficients have this much; NULL means 1 in
 * all, which gives the gain. NaN for a term that the set cannot see.
 */
double design_noise(const struct design *design, int flat, int m, const double *map_noise);

/* A flat's terms as the camera sees them once it is turned. `turned` may be `flat`. */
void coeffs_turn(const double *flat, int order, double angle_deg, double *turned);

/* Mirrors a flat's terms in place, as the camera sees them when it serves as the reference. */
void coeffs_mirror(double *flat, int order);

/* The sum of the squares of all but piston and tilt. */
double coeffs_power(const double *terms, int order);
