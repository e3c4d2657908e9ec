/* What a user says of a camera's frames, and what is found out about them. */
#pragma once

#include "optics/backend/demodulation.h"

enum interferogram_kind {
    INTERFEROGRAM_NONE,
    INTERFEROGRAM_STACK,
    INTERFEROGRAM_MOSAIC,
    INTERFEROGRAM_SINGLE
};

/* All that decides the phase and the mask. A result records it, in these units. */
struct fringe_model {
    bool is_found; /* false unless the input is an interferogram */
    struct frame_model {
        double step_deg, tilt_x_deg, tilt_y_deg,
            gain;          /* the tilts are from the centre to the edge */
    } frames[MOST_FRAMES]; /* or a mosaic's four steps */
    int count;
    double full_scale;
    double least_modulation,
        most_misfit;      /* of a pixel in the mask, in counts; the second is an RMS */
    struct circle circle; /* of a single frame, which has no steps or limits */
    bool flipped;         /* the phase is negated, to give a term its stated sign */
};

/* From sampled pixels. docs/fringes.md says what each means. */
struct fringe_quality {
    double contrast, misfit, ripple_rad, diversity, spread;
    double modulation;  /* the median */
    double unmodulated; /* the share of the part that is, though its counts vary or are saturated */
    bool calibrated;
    double fringes, stray, unseen_rad, window_px; /* of a single frame */
};

struct demodulation demodulation_of(const struct stack *stack, bool is_mosaic,
                                    const struct fringe_model *model);
