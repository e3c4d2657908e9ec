/* A profile, a histogram or a radial PSD, as text. */
#pragma once

#include "optics/metrics/curves.h"
#include "optics/metrics/views.h"

/* A list for each column; or with `csv`, a heading and the rows. NULL when memory runs out. */
char *curve_text(const struct curve *curve, enum map_view view, bool csv);
