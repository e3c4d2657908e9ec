/* Tolerances on a result's numbers, and the verdict that they give. */
#pragma once

#include "proto/measurement/figure_amount.h"

#include <stdio.h>

enum { MOST_LIMITS = 32, LIMITS_TEXT_MAX = 1023 };
enum verdict_outcome { VERDICT_NONE = -1, VERDICT_PASS, VERDICT_FAIL, VERDICT_UNDECIDED };

extern const char *const verdict_names[3];

struct limit {
    const struct named_value *named;
    int position;         /* in its list */
    bool absolute;        /* on its magnitude */
    bool above, or_equal; /* where the value must lie */
    bool of_callout;
    double bound;       /* in the figure's own unit, once limit_options_resolve has run */
    double uncertainty; /* in that unit too, or 0 */
    struct {
        enum drawn_unit unit;
        double bound, unit_nm, wavelength_nm;
    } drawing; /* the bound as it was written */
};

struct limits {
    int count;
    struct limit items[MOST_LIMITS];
};

bool limits_add(struct limits *limits, struct limit limit, struct error *err);

/* Adds those of a list such as "surface.pv_nm<63.3,abs(metrics.power_nm)<=0.1 waves". */
bool limits_parse(const char *text, struct limits *limits, struct error *err);

/* As limits_parse reads it. A callout's is in nanometres, as its wavelength is its own. */
void limit_print(const struct limit *limit, FILE *out);

/* Whether it takes the place of one from a lower layer of options. */
bool limit_replaces(const struct limit *limit, const struct limit *lower);

/* Refuses an upper bound that any negative value would meet, unless there is a lower one too. */
bool limits_check_signs(const struct limits *limits, struct error *err);

/* What follows a leading "none," in limits, a callout or uncertainties; or else the whole text. */
const char *rule_after_none(const char *text);

struct verdict {
    enum verdict_outcome outcome, lines[MOST_LIMITS];
    warning_set doubts;   /* the warnings that left a limit undecided */
    warning_set accepted; /* those that would have, had the user not accepted them */
};

/* The number that it bounds, which the result must have. */
double limit_value(const struct limit *limit, const struct measured *found);

/* The doubts that a user can take on themselves, of those that the option names. */
warning_set acceptable(warning_set named);

/*
 * Warns of each limited number that has no value. It is an error to name one that the result lacks.
 * With no limits the outcome is VERDICT_NONE.
 */
bool limits_judge(const struct limits *limits, const struct measured *found, warning_set accept,
                  struct warnings *warnings, struct verdict *verdict, struct error *err);

/* For limits that have been judged. `callout_wavelength_nm` is NaN where there is no callout. */
json_t *verdict_json(const struct limits *limits, const struct measured *found,
                     const struct verdict *verdict, double callout_wavelength_nm);

/* Of a result's `verdict`, which may be NULL, or have only `pass` if it was stored so. */
enum verdict_outcome verdict_outcome_of(json_t *verdict);
