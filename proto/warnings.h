/* Warnings as JSON: a list of {"code", "message"}. */
#pragma once

#include "proto/json.h"

/* NULL when memory runs out. */
json_t *warnings_to_json(const struct warnings *warnings);

/* Passes over what is not a known warning. */
void warnings_add_json(struct warnings *warnings, json_t *list);
