/* What the readers of heights in JSON share. Each skips the blanks before what it takes. */
#pragma once

#include "proto/formats/scan.h"

bool take_mark(struct slice *rest, char mark);

/* An item of a list: a number, or NaN for any spelling of no data, in quotes or not. */
bool take_height(struct slice *rest, double *height);

size_t count_of(struct slice text, char mark);
