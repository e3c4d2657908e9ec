/* The option `uncertainty`: an expanded uncertainty for each of some figures. */
#pragma once

#include "proto/measurement/verdict.h"

struct uncertainties {
    int count;
    struct figure_amount items[MOST_LIMITS];
};

/* Reads a list such as "surface.pv_nm:4,metrics.pvr_nm:0.005 waves". */
bool uncertainties_parse(const char *text, struct uncertainties *list, struct error *err);

/* As uncertainties_parse reads it. */
void uncertainty_print(const struct figure_amount *uncertainty, FILE *out);

/*
 * The one that holds for a figure, or NULL. A figure of the test fields that has none of its own
 * takes the whole aperture's.
 */
const struct figure_amount *uncertainty_of(const struct uncertainties *list,
                                           const struct named_value *named, int position);

/*
 * An uncertainty that guards no limit may have been meant for a limit that has none. That is
 * refused where the two figures are easily mistaken for each other, and is otherwise a note.
 */
bool uncertainties_check_use(const struct uncertainties *list, const struct limits *limits,
                             struct warnings *warnings, struct error *err);
