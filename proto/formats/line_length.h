/* Telling from a flat list of heights whether it runs along the map's rows or down its columns. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* True only if lines of `height` values fit together clearly better than lines of `width`. */
bool lines_are_columns(const double *waves, size_t width, size_t height);
