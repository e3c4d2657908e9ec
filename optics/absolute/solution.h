/* From each map's Zernike terms to each flat's, with the checks on them. */
#pragma once

#include "optics/absolute/design.h"

/* A set of these holds 1 << position. */
enum refinement { REFINE_ANGLE, REFINE_DECENTRE };

struct solution {
    struct set set; /* with the poses as refined */

    /* The caller's: the maps' terms, and the noise in each map's terms, or NaN where unknown. */
    coeffs maps[SET_MAX_MAPS];
    double map_noise[SET_MAX_MAPS];

    /* NaN for a term that the set cannot see. */
    coeffs flats[SET_MAX_FLATS], uncertainties[SET_MAX_FLATS], gains[SET_MAX_FLATS];

    coeffs closures[SET_MAX_MAPS];
    int redundancy;
    double closure_nm;    /* the RMS over all maps, or NaN when nothing is redundant */
    double closure_noise; /* the noise in a map's terms that would explain the closure */
};

/* Refuses a set that determines no term of any flat. */
bool set_check(const struct set *set, struct error *err);

/*
 * Solves solution->set and ->maps. Unless every map's noise is known, the uncertainties rest on
 * closure_noise.
 */
bool solution_find(struct solution *solution, unsigned refine, struct error *err);

/*
 * Moves the poses of the turned maps to where closure is least, and takes their shifts out of the
 * maps. Gives the number of parameters, and adds what they do to each coefficient's variance, for a
 * noise of 1, to solution->uncertainties.
 */
bool solution_refine(struct solution *solution, unsigned refine, int *parameters,
                     struct error *err);
