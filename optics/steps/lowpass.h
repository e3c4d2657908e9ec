/* Low-pass filters, from a cut-off as the user gave it. */
#pragma once

#include "optics/steps/inspector.h"

enum filter_kind { FILTER_GAUSSIAN, FILTER_BOX, FILTER_MEDIAN };
enum filter_border { BORDER_RENORMALIZE, BORDER_TRIM };

/* A period. At most one of the two is not zero. */
struct cutoff {
    double mm, px;
};

struct filter {
    const char *name; /* of the option, without its unit */
    enum filter_kind kind;
    enum filter_border border;
    struct cutoff cutoff;
};

static inline bool cutoff_given(struct cutoff cutoff)
{
    return cutoff.mm > 0 || cutoff.px > 0;
}

/*
 * Filters an image of the part into one that it borrows. A trimmed border comes off *outline, which
 * is NULL until a first filter makes it; free it. *window is the cut-off in odd columns and rows.
 */
bool filter_apply(const struct inspector *inspector, struct filter filter, const struct patch *from,
                  struct bitmask **outline, struct patch *to, struct extent *window,
                  struct error *err);
