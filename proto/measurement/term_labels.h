/* What to call the terms of a result's fit, or of a calibrated flat, given as JSON. */
#pragma once

#include "optics/basis/zernike.h"
#include "proto/base/json.h"

struct term_label {
    const char *basis; /* that `index` counts in; borrowed from the JSON, or static */
    int index;
    bool is_mode;     /* of a stored basis */
    struct term term; /* of any other, as the JSON has it */
    char name[64];    /* or empty */
};

/* How many of the first terms are modes of a stored basis. Fringe terms follow those. */
size_t terms_count_modes(json_t *fit);

/* Whether the terms are [i, j], and not [n, m]. */
bool terms_are_legendre(json_t *fit);

struct term_label term_label(json_t *fit, size_t position);
