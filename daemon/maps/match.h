/* Finds the options under which a measurement's coefficients are another program's table. */
#pragma once

#include "daemon/maps/measurement.h"

/* Gives the answer to the request in the body. It changes the measurement's options. NULL on
 * failure. */
json_t *match_table(struct measurement *measurement, struct bytes body, struct error *err);
