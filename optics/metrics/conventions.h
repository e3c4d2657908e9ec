/* The search for the conventions under which a part's fit is another program's table.
 * docs/troubleshooting.md has the method. */
#pragma once

#include "optics/fit/part.h"
#include "optics/metrics/printed_table.h"

enum { MOST_TABLE_UNITS = 12 };

struct table_unit {
    const char *name;
    bool of_wavefront;
    double nm; /* of the map's own heights */
};

/* Which pixels are fitted, and on what circle. */
struct cut {
    int trim;
    struct aperture aperture;
    double clear_aperture;
};

/* Whether the fit's own rounding explains a convention's error, or even the table's. */
enum { INEXACT, EXACT_TO_THE_FIT, EXACT_TO_ITS_DIGITS };

struct convention {
    int basis, first; /* the second is the position of the table's first entry */
    int normalization, unit;
    bool negated, mirrored; /* left to right, and before the turn */
    int quarter_turns;
    int terms, cut;   /* the second, among the search's */
    unsigned without; /* the terms that were not compared */

    double error; /* RMS, over the tolerance */
    double error_nm;
    int exactness;
    bool tilt_agrees;
    double oddity; /* how far it is from the usual choices */
};

enum { MOST_CUTS = 80 };

/* Give it the table, and release it with conventions_clear. */
struct convention_search {
    struct printed_table table;
    struct table_unit units[MOST_TABLE_UNITS];
    struct cut cuts[MOST_CUTS];
    int unit_count, cut_count;
    double rounding,
        precision_nm; /* the RMS error that the table's digits allow, and that a fit may have */

    /* Those that fit as well as any, the plainest first. */
    struct convention *found;
    int count, capacity;
    struct convention nearest; /* of all that were tried */
};

/* Where the search gets its pixels. */
struct cutter {
    struct cut own;     /* it is the first of the search's */
    double obscuration; /* it is kept throughout */
    bool alters;        /* the heights depend on the cut, as after a clip or a filter */

    /* Measures the part with a cut, or with none for NULL. That ends the last analysis. */
    bool (*measure)(void *context, const struct cut *cut, struct analysis *analysis,
                    struct error *err);
    void *context;
};

bool conventions_search(struct convention_search *search, const struct cutter *cutter,
                        struct error *err);

/* Sets the errors of a convention, given the coefficients that a fit under it has, in nanometres.
 */
void convention_assess(const struct convention_search *search, struct convention *convention,
                       const double *coefficients_nm);

/* Whether they differ only in the number of terms and the cut. */
bool conventions_alike(const struct convention *a, const struct convention *b);

void conventions_clear(struct convention_search *search);
