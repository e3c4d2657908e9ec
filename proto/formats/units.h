/* Units of height, as options name them and as files spell them. */
#pragma once

#include "proto/formats/scan.h"

enum unit { UNIT_NM, UNIT_UM, UNIT_MM, UNIT_M, UNIT_WAVES, UNIT_FRINGES, UNIT_RAD, UNIT_COUNT };

#define DEFAULT_WAVELENGTH_NM 632.8
struct unit_info {
    const char *name;
    double factor; /* to nanometres, with these two: */
    bool times_wavelength, times_wedge;
};

extern const struct unit_info units[UNIT_COUNT];

/* It may be in brackets. Has no name if the spelling is unknown. */
struct unit_info unit_spelt(struct slice text);

/* Goes by what it multiplies, and not by its name. */
const char *unit_name_of(struct unit_info unit);

/* The nanometres in one, or NaN if it is not a length. */
double length_spelt(struct slice text);

/* A length that a binary file names, which may be one that no option can. Has no name if not. */
struct unit_info any_length(struct slice text);

/* Of a number and its unit, such as "0.93 um". NaN if it is not that. */
double quantity_nm(struct slice text);
