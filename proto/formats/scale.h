/* Works out how many nanometres a stored value is, from the file and the options. Never guesses. */
#pragma once

#include "proto/formats/input.h"

/* From the header and the options in force, completes both those options and the input's scale. */
bool scale_resolve(struct input *input, struct warnings *warnings, struct error *err);

/* Instruments round their settings: 633 nm and 632.8 nm are one laser. NaN agrees with nothing. */
static inline bool settings_agree(double a, double b)
{
    return fabs(a / b - 1) <= 1e-3;
}
