/* Solves for the flats' detail: what they have beyond their Zernike terms, pixel by pixel, from
 * the residuals of the maps' fits. */
#pragma once

#include "optics/absolute/design.h"
#include "optics/backend/backend.h"

/* Damping keeps noise out of what the set barely sees, and so more iterations add little. */
#define DETAIL_DAMPING 0.01
enum { DETAIL_ITERATIONS = 30 };

/*
 * The columns by which a flat's own pixels are shifted against the camera's: half a pixel at most.
 * A flat that is only ever seen mirrored is solved on the pixels that show it. On any others, the
 * solver would undo an interpolation, and magnify the noise.
 */
double detail_shift(const struct set *set, const struct circle *circle, int flat);

struct iteration_report {
    /* Called before each iteration. To give up, it fills *err and returns false. */
    bool (*report)(void *context, int done, struct error *err);
    void *context;
};

/* Runs a CGLS solve that has been loaded with the maps' residuals, on a circle in its own
 * columns and rows. Gives the sum of the squares of what the flats still leave of the maps. */
bool detail_solve(const struct backend *backend, struct backend_cgls *cgls, const struct set *set,
                  const struct circle *circle, struct iteration_report progress, double *squares,
                  struct error *err);
