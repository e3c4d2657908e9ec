/* What was done to a map's heights before an average, a calibration or a subtraction took them. */
#pragma once

#include "optics/pupil/pupil.h"
#include "proto/formats/input.h"

struct treatment {
    char format[24];
    bool inverted, bottom_first;
    bool referenced, subtracted, thresholded;
    bool of_wavefront;
    double wedge; /* as in struct input */
    int trim;
    double clear_aperture;
    double clear_rectangle; /* the share of each side that was kept */
    struct circle whole;    /* in the map's own pixels, before the trim and any clear aperture */
};

/* Of a frame as it arrives: an average has had its maps'. False when memory runs out. */
bool treatment_of_input(const struct input *input, struct treatment *treatment, struct error *err);

/* Of a finished measurement's pixels, from its result. */
struct treatment treatment_of_result(json_t *result);

json_t *treatment_json(const struct treatment *treatment);

/* What is missing or out of range counts as not done. */
struct treatment treatment_from_json(json_t *object);

/* Leaves out of a spec what has been cut already, so that the same options give the same pixels. */
void treatment_discount(const struct treatment *treatment, bool reshaped, struct pupil_spec *spec);

/* Warns if files of one format were read in two ways. `other` names what they are held against. */
void treatments_compare(const struct treatment *own, const struct treatment *others,
                        const char *other, struct warnings *warnings);
