/* A recipe is all that says how a map is to be conditioned and fitted. Zero, or an empty list,
 * leaves a step out. */
#pragma once

#include "optics/fit/fit.h"
#include "optics/phase/interferogram.h"

enum { MOST_NUMBERS = MOST_FRAMES };

/* An option that is a list. */
struct numbers {
    int count;
    double values[MOST_NUMBERS];
};

enum correction_kind { CORRECTION_REFERENCE, CORRECTION_SUBTRACTED, CORRECTION_KINDS };

struct correction {
    struct subtrahend heights; /* with no pixels while there is none */
    int trim;                  /* that those heights have had */
};

enum { FLIP_LEFT_RIGHT = 1, FLIP_TOP_BOTTOM = 2 };

/* In this order, as one resampling. */
struct reshaping {
    struct numbers transform; /* none, or the 6 or 9 entries of a projection, row after row */
    unsigned flip;
    double rotate_deg; /* counter-clockwise */
};

enum filter_kind { FILTER_GAUSSIAN, FILTER_BOX, FILTER_MEDIAN };
enum filter_border { BORDER_RENORMALIZE, BORDER_TRIM };

/* A period. At most one of the two is not zero. */
struct cutoff {
    double mm, px;
};

/* How a camera's frames become phase. */
struct fringes {
    int kind; /* enum interferogram_kind, or below zero */
    double step_deg;
    struct numbers steps_deg, mosaic_deg;
    double min_modulation;
    int sign; /* 0 or less for none; else 2 x a Fringe term's position, less 1 if it is to be
                 positive */
    struct stack stack;
    enum fringe_view shown;       /* any but the phase is only for pipeline_demodulate */
    struct fringe_model recorded; /* if a stored result gives it */
};

enum { PARTS_EACH = -1, MOST_PARTS_IN_FRAME = 100 };

/* A concave mirror, tested at its centre of curvature. */
struct conic {
    double constant, radius_mm;
};

struct recipe {
    struct fit_spec fit;
    bool screens;        /* look for padding, wrapped phase and whole fringes */
    bool allows_wrapped; /* with a doubt, and not a refusal */

    struct fringes fringes;
    bool wrapped; /* the heights are known only to whole fringes */
    int parts;    /* 0, PARTS_EACH, or the one to measure, counted from 1 */
    int each_at;  /* with PARTS_EACH, the one whose turn it is, counted from 0 */
    struct correction corrections[CORRECTION_KINDS];
    double incidence_deg;
    int reflections;
    struct conic conic;
    struct numbers threshold_nm; /* the lowest and the highest height */
    struct reshaping reshaping;
    struct numbers rectangle_mm; /* the width and height of a clear rectangle */
    double diameter_mm;          /* of a clear aperture */
    double clip_sigma;
    int fill_px;
    int filter, border; /* enum filter_kind, enum filter_border */
    struct cutoff lowpass, highpass;
    int bin;
    double resize;
};

static inline bool cutoff_given(struct cutoff cutoff)
{
    return cutoff.mm > 0 || cutoff.px > 0;
}

static inline bool has_fringes(const struct recipe *recipe)
{
    return recipe->fringes.kind > INTERFEROGRAM_NONE;
}

static inline bool is_oblique(const struct recipe *recipe)
{
    return recipe->incidence_deg > 0 || recipe->reflections > 0;
}

/* The height for each nm of optical path. */
static inline double oblique_wedge(const struct recipe *recipe)
{
    return 1 / (2 * max_int(recipe->reflections, 1) * cos(recipe->incidence_deg * M_PI / 180));
}

/* Of the part to measure, counted from 1. */
static inline int part_number(const struct recipe *recipe)
{
    return recipe->parts == PARTS_EACH ? recipe->each_at + 1 : recipe->parts;
}
