/* Low-pass filters, from a cut-off as the user gave it. */
#pragma once

#include "optics/fit/part.h"
#include "optics/steps/recipe.h"

struct filter {
    const char *name; /* of the option, without its unit */
    enum filter_kind kind;
    enum filter_border border;
    struct cutoff cutoff;
};

/*
 * Filters an image of the part into a new one. A trimmed border comes off *outline, which
 * is NULL until a first filter makes it; free it. *window is the cut-off in odd columns and rows.
 */
bool filter_apply(const struct analysis *analysis, struct filter filter, const struct patch *from,
                  struct bitmask **outline, struct patch *to, struct extent *window,
                  struct error *err);

/* A limit quoted to four digits must itself be within the limit. */
static inline bool within_range(double value, double least, double most)
{
    return value >= least * (1 - 5e-4) && value <= most * (1 + 5e-4);
}
