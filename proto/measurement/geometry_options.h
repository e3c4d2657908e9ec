/* The types of options that are places on the pixel grid. */
#pragma once

#include "optics/pupil/pupil.h"
#include "proto/formats/input.h"
#include "proto/options/option.h"

extern const struct option_type option_aperture; /* struct aperture */
extern const struct option_type option_circle;   /* the same, never inscribed; auto when unset */
extern const struct option_type option_offset;   /* struct offset */

/* The values of option_aperture. */
bool aperture_parse(const char *text, struct aperture *aperture);
