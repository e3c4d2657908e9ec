/* Tolerances on a result's figures, and the verdict that they give. */
#pragma once

#include "proto/figures.h"

enum { MOST_LIMITS = 32, LIMITS_TEXT_MAX = 1023, CALLOUT_TEXT_MAX = 127 };
enum verdict { VERDICT_NONE = -1, VERDICT_PASS, VERDICT_FAIL };

extern const char *const verdict_names[2];

struct limit {
    const struct named_figure *figure;
    int position;         /* in its list */
    bool absolute;        /* on its magnitude */
    bool above, or_equal; /* where the figure must lie */
    double bound;
};

struct limits {
    int count;
    struct limit items[MOST_LIMITS];
};

bool limits_add(struct limits *limits, struct limit limit, struct error *err);

/* Adds those of a list such as "surface.pv_nm<63.3,abs(metrics.power_nm)<=40". */
bool limits_parse(const char *text, struct limits *limits, struct error *err);

/* Adds those of an ISO 10110-5 callout such as "3/0.5(0.25/0.1) RMSi<20". */
bool callout_parse(const char *text, double wavelength_nm, struct limits *limits,
                   struct error *err);

/* A figure that is not a number fails. It is an error to name one that the result lacks. */
bool limits_judge(const struct limits *limits, const struct measured *found, enum verdict *verdict,
                  struct error *err);

/* For limits that have been judged. `callout_wavelength_nm` is NaN where there is no callout. */
json_t *verdict_json(const struct limits *limits, const struct measured *found,
                     enum verdict verdict, double callout_wavelength_nm);
