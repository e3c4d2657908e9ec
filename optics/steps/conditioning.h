/*
 * What is done to a frame before it is judged. docs/conditioning.md has the steps and their order.
 */
#pragma once

#include "optics/steps/lowpass.h"
#include "optics/steps/regrid.h"

/* Zero, or an empty list, leaves a step out. */
struct conditioning {
    struct numbers threshold_nm; /* the lowest and the highest height */
    struct reshaping reshaping;
    struct numbers rectangle_mm; /* width and height */
    double diameter_mm;          /* of the clear aperture */
    double clip_sigma;
    int fill_px;
    int filter, border; /* enum filter_kind, enum filter_border */
    struct cutoff lowpass, highpass;
    int bin;
    double resize;
};

bool conditioning_given(const struct conditioning *steps);
bool conditioning_filters(const struct conditioning *steps);

/* Whether it takes the heights off the camera's grid, or takes anything out of them. */
bool conditioning_alters(const struct conditioning *steps);

/* What can be refused before the frame is decoded. */
bool conditioning_check(const struct conditioning *steps, double pixel_mm, struct error *err);

/*
 * Takes the steps that settle the aperture, and fits. The inspector needs its workshop, its fitter
 * and the places for its results. It may start again, on other values of the frame.
 */
bool conditioning_start(struct inspector *inspector, const struct conditioning *steps,
                        const struct frame *frame, const struct fit_spec *spec, double pixel_mm,
                        struct error *err);

/* Follows the start, with the same spec, and settles which pixels count. */
bool conditioning_clip(struct inspector *inspector, const struct conditioning *steps,
                       const struct fit_spec *spec, struct error *err);

/* Takes the other steps, leaves the outcome loaded and fitted, and completes the warnings. */
bool conditioning_finish(struct inspector *inspector, const struct conditioning *steps,
                         struct error *err);
