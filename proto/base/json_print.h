/*
 * JSON as compact text. jansson's own printer writes 632.8 as 632.79999999999995, and takes longer
 * over a result than a GPU takes over the fit.
 */
#pragma once

#include "proto/base/text.h"

#include <jansson.h>

/* Adds the value to a text that was never opened. A failure shows in text->failed. */
void json_print(json_t *value, struct text *text);
