/* A drawing's callout: ISO 10110-5's 3/ for a surface's form, or 10110-14's 13/ for a wavefront. */
#pragma once

#include "proto/measurement/verdict.h"

enum { CALLOUT_TEXT_MAX = 127 };

/* 633 nm and 632.8 nm are one laser. */
#define SAME_LIGHT 1e-3

struct callout {
    bool of_wavefront;
    double wavelength_nm; /* its own, else the one given, else the customary one */
    double field_mm;      /* the diameter of the test fields that it limits, or 0 for the whole */
    struct limits limits;
};

/*
 * Reads one such as "3/0.5(0.25/0.1) RMSi<20". `wavelength_nm` is NaN unless it was given apart
 * from the text. An empty text has no limits.
 */
bool callout_parse(const char *text, double wavelength_nm, struct callout *callout,
                   struct error *err);
