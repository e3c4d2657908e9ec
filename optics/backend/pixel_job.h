/* What a pass over the pixels is given. The passes are listed in pixel_passes.h. */
#pragma once

#include "optics/backend/formulas.h"

/* A pass writes `out`, and perhaps `second`, which has the same size. */
struct pixel_job {
    struct patch in, out, second;
    struct window area; /* of `out` that is visited; all of it if this has no width */
    union {
        struct {
            double scale, level;
            struct shift from; /* where `in` has the first pixel of `out` */
        } linear;
        struct {
            struct place vertex;
            double pitch[2], constant, radius; /* the lengths in one unit */
            double gain;                       /* pixel values to that unit */
        } conic;
        struct {
            double turns;       /* for each pixel value */
            double tilt, level; /* of fringes: the turns for each column, and at the first */
            struct window box;  /* of a field: the pupil's bounds in `in` */
            struct extent bin;  /* of a field: the pixels of `in` to one of `out` */
        } phase;
        struct {
            struct projection to_in;
            struct plane plane;   /* to add, in the columns and rows of `out` */
            struct circle circle; /* these two bound the data of `in` */
            struct window box;
        } blend;
        struct {
            float *counts, *lowest, *highest; /* like `out`; the last two may be NULL */
            bool is_first;                    /* the images hold nothing yet */
            struct plane plane;               /* to add, in the columns and rows of `out` */
            float least_count;                /* of a pixel that the outcome keeps */
            double most_squares;              /* that one value may add, and not be rejected */
            struct {
                int apart;            /* the pixels from one of the lattice to the next */
                struct circle circle; /* of the aberrations */
                struct plane plane;   /* by which the map departed before it was levelled */
            } drift;
        } average; /* see averaging.h */
    } of;
};

SHARED_INLINE struct window pixel_area(const struct pixel_job *job)
{
    return job->area.width ? job->area : job->out.window;
}
