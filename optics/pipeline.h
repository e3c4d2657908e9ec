/* Runs a measurement's steps, from its decoded map to the part that is fitted. */
#pragma once

#include "optics/screen/padding.h"
#include "optics/steps/step.h"

/* A map in the host's memory, and the means to correct what only a fit can show of it.
 * An interferogram's map has no pixels, as its first step makes them. */
struct map_source {
    struct map map;
    const struct encoding *encoding; /* NULL if the samples came as float32 rows */

    /* Both replace `map`, and either may be NULL. */
    /* Decodes again, with this stored value taken off before the rounding. */
    bool (*decode)(struct map_source *source, double level, struct error *err);
    /* Makes a value no data, now and whenever the map is decoded again. */
    bool (*drop_padding)(struct map_source *source, struct padding padding, struct error *err);
};

/*
 * Runs the steps that the recipe asks for, and screens the frame. Pass *part to fit_part next. It
 * borrows from the source, the recipe and the report. Whatever the report held is replaced.
 */
bool pipeline_condition(struct workspace *ws, const struct recipe *recipe,
                        struct map_source *source, struct part *part, struct report *report,
                        struct error *err);

/* As pipeline_condition, but it stops as soon as the phase has become heights. */
bool pipeline_unwrap(struct workspace *ws, const struct recipe *recipe, struct map_source *source,
                     struct part *part, struct report *report, struct error *err);

/* For an interferogram with a recorded model: makes the map that recipe->fringes.shown names, and
 * no more. */
bool pipeline_demodulate(struct workspace *ws, const struct recipe *recipe,
                         struct map_source *source, struct part *part, struct report *report,
                         struct error *err);
