/* The types of options whose values are lists of numbers. */
#pragma once

#include "optics/pupil/pupil.h"
#include "proto/formats/input.h"
#include "proto/options/option.h"

/* These fill a struct numbers, which is empty when unset. */
extern const struct option_type option_range, option_sides, option_place, option_transform,
    option_angles, option_bands;

extern const struct option_type option_rectangle; /* struct rectangle */
extern const struct option_type option_aperture;  /* struct aperture */
extern const struct option_type option_circle;    /* the same, never inscribed; auto when unset */
extern const struct option_type option_offset;    /* struct offset */

/* The values of option_aperture. */
bool aperture_parse(const char *text, struct aperture *aperture);
