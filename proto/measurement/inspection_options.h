/*
 * The kinds of option that switch a step on. Each is zero or empty while it is off, and `none` or
 * empty text turns it off again, over a profile or in a re-analysis.
 */
#pragma once

#include "proto/options/option.h"

extern const struct option_type option_amount;    /* double */
extern const struct option_type option_count;     /* int */
extern const struct option_type option_flags;     /* unsigned, a bit for each keyword */
extern const struct option_type option_target;    /* double, or TARGET_PLATEAU */
extern const struct option_type option_invalid;   /* double, or INVALID_NONE; NaN */
extern const struct option_type option_rule;      /* char[max + 1] */
extern const struct option_type option_rectangle; /* struct rectangle */

/* These fill a struct numbers. */
extern const struct option_type option_range, option_sides, option_place, option_transform,
    option_bands;
