/* A drawing's "all Ø 20": limits that hold on every circle of that diameter within the part. */
#pragma once

#include "optics/metrics/metrics.h"

/* Start zeroed. */
struct test_fields {
    bool whole;              /* the part is no larger than a field */
    struct circle circle;    /* of one, in the middle of a frame that just holds it */
    struct bitmask *centres; /* of those to be measured, or NULL if there are none */
    struct patch image;      /* of the part, on the back end */
    struct frame heights;    /* that image, where the host can read it */
};

/*  If there can be no fields, a warning says why. */
bool test_fields_lay_out(struct test_fields *fields, const struct analysis *analysis,
                         double diameter_mm, struct error *err);

/* Sets values->test_fields, once the rest is known.  */
bool test_fields_measure(const struct test_fields *fields, const struct analysis *analysis,
                         const struct metric_spec *spec, struct metric_values *values,
                         struct error *err);

void test_fields_clear(struct test_fields *fields, const struct analysis *analysis);
