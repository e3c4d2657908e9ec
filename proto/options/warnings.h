/* Warnings as JSON. */
#pragma once

#include "optics/base/warning.h"
#include "proto/options/option.h"

/* A list of objects. The doubts that are `accepted` say so. NULL when memory runs out. */
json_t *warnings_to_json(const struct warnings *warnings, warning_set accepted);

/* Reads such a list, and passes over what is not a known warning. */
void warnings_add_json(struct warnings *warnings, json_t *list);

/* A list of the codes. NULL when memory runs out. */
json_t *warning_set_json(warning_set set);

/* The set of enum bearing that a stored warning bears on. One that does not say bears on all that
 * its code can. */
unsigned warning_groups_of(json_t *warning);
