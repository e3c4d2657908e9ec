/*
 * Where the slope turns back along a line, as in a cylinder or a zone, a part whose slope went on
 * would give almost the same frame, and the model may be either. Only narrow fringes tie the sign
 * of one place to that of the next, so the wide ones must be mere patches among them.
 */
#include "optics/phase/wide_fringes.h"

#include "optics/map/islands.h"
#include "optics/map/morphology.h"

#include <stdlib.h>

enum { LATTICE = 64 };

/* Fringes are wide if fewer would span the part than this times the root of the median's number.
 * That is how those along such a line widen, even in the wrong model. */
#define WIDE_ROOTS 2.5

#define MOST_WIDE 0.25
#define MOST_WIDE_OF_RIM 0.25

/* The model's values on a row of the lattice's corners. */
static void model_along(const struct single_frame *job, int row, float values[LATTICE + 1])
{
    float along_row[MODEL_DEGREE + 1];
    for (int i = 0; i <= MODEL_DEGREE; i++)
        along_row[i] = legendre_sum(job->model[i], 2 * (float)row / LATTICE - 1);
    for (int column = 0; column <= LATTICE; column++)
        values[column] = legendre_sum(along_row, 2 * (float)column / LATTICE - 1);
}

/* The least slope is in turns a pixel. */
static void mark_narrow(const struct single_frame *job, const struct bitmask *part,
                        double least_slope, struct bitmask *within, struct bitmask *narrow)
{
    double width = (double)job->box.width / LATTICE, height = (double)job->box.height / LATTICE;
    float rows[2][LATTICE + 1];
    model_along(job, 0, rows[0]);
    for (int row = 0; row < LATTICE; row++) {
        float *above = rows[row % 2], *below = rows[1 - row % 2];
        model_along(job, row + 1, below);
        for (int i = 0; i < LATTICE; i++) {
            if (!bitmask_holds(part, job->box.top + (int)((row + 0.5) * height),
                               job->box.left + (int)((i + 0.5) * width)))
                continue;
            double falling = below[i + 1] - above[i], rising = above[i + 1] - below[i],
                   x = (falling + rising) / (2 * width), y = (falling - rising) / (2 * height);
            bitmask_fill(within, row, (struct span){i, i}, true);
            bitmask_fill(narrow, row, (struct span){i, i},
                         x * x + y * y > least_slope * least_slope);
        }
    }
}

/* Spoils the masks. */
static bool judge_narrow(struct bitmask *within, struct bitmask *narrow, struct warnings *warnings)
{
    struct island_count whole, kept;
    if (!islands_count(within, &whole) || !islands_count(narrow, &kept))
        return false;
    bitmask_vote(within, VOTE_ALL);
    bitmask_subtract(narrow, within);
    double wide = 1 - (double)kept.all / (double)whole.all,
           of_rim = 1 - (double)bitmask_count(narrow) / (double)(whole.all - bitmask_count(within));
    if (kept.pieces > whole.pieces || wide > MOST_WIDE || of_rim > MOST_WIDE_OF_RIM)
        warning_add(warnings, WARN_FEW_FRINGES,
                    "wide fringes %s %.0f%% of the part and %.0f%% of its rim, so some of it may "
                    "be inverted",
                    kept.pieces > whole.pieces ? "divide the rest, and cover" : "cover", 100 * wide,
                    100 * of_rim);
    return true;
}

bool doubt_wide_fringes(const struct single_frame *job, const struct bitmask *part, double fringes,
                        struct warnings *warnings, struct error *err)
{
    struct bitmask *within = bitmask_new(LATTICE, LATTICE), *narrow = bitmask_new(LATTICE, LATTICE);
    double diameter = 2 * sqrt((double)bitmask_count(part) / M_PI);
    if (within && narrow)
        mark_narrow(job, part, WIDE_ROOTS * sqrt(fringes) / diameter, within, narrow);
    bool ok = within && narrow && judge_narrow(within, narrow, warnings);
    free(within);
    free(narrow);
    return ok || error_no_memory(err);
}
