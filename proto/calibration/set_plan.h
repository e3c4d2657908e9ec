/* What to measure for a three-flat test. */
#pragma once

#include "proto/calibration/calibration_request.h"

/* With these two, no m up to 100 has a gain above 2.3. */
#define USUAL_ANGLES "132,153"

struct set_plan_options {
    int order, method, turns;
    char angles[1024];
};

struct set_plan {
    struct set set;
    struct flat_names flat_names;
    double gains[ZERNIKE_MAX_ORDER + 1]; /* by m */
};

extern const struct option_table set_plan_option_table;

bool set_plan_make(const struct set_plan_options *options, struct set_plan *plan,
                   struct error *err);

/* NULL when memory runs out. */
json_t *set_plan_json(const struct set_plan *plan);

/* Flats A, B and C in their three pairs, then B against A at each angle of a list with commas. */
bool standard_set_parse(const char *angles, struct set *set, struct flat_names *flat_names,
                        struct error *err);
