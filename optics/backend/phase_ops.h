/* A back end's operations on phase. Memory is from its image operations, whose rules hold here too.
 */
#pragma once

#include "optics/backend/image_ops.h"
#include "optics/backend/single_frame.h"
#include "optics/backend/unwrapping.h"

/* Of the pixels that have data. */
struct phase_survey {
    float low, high;
    unsigned pixels;
    unsigned breaks; /* pairs of neighbours that are over half a fringe apart */
};

/* Some of a row, and a value to add there. */
struct shifted_run {
    int row;
    struct span columns;
    float shift;
};

struct phase_ops {
    /* Points the stack to the back end's memory, which `free` takes back. A copy may still be under
     * way from the host's, which must stay as it is until the next wait. */
    bool (*hold)(const struct workspace *ws, struct stack *stack, struct error *err);
    /* Of a stack that is held. The phase is in turns. Sets the masks by is_modulated and has_phase.
     */
    bool (*demodulate)(const struct workspace *ws, const struct demodulation *job,
                       const struct patch *shown, struct bitmask *modulated, struct bitmask *phased,
                       struct error *err);
    void (*single_pass)(const struct workspace *ws, enum single_pass pass,
                        const struct single_frame *job);
    bool (*survey)(const struct workspace *ws, const struct frame *frame, float fringe,
                   struct phase_survey *survey, struct error *err);
    bool (*clear)(const struct workspace *ws, void *memory, size_t bytes, struct error *err);
    void (*pass)(const struct workspace *ws, enum unwrap_pass pass, const struct unwrapping *job);
    /* Links each pixel to the first of its island, along the least spanning forest; or, with no
     * costs, along any. */
    bool (*link)(const struct workspace *ws, const struct unwrapping *job, struct error *err);
    /* The places and the values are in the host's memory. */
    bool (*gather)(const struct workspace *ws, const struct frame *frame,
                   const struct position *places, int count, float *values, struct error *err);
    /* The runs are in the host's memory, and do not overlap. */
    bool (*shift)(const struct workspace *ws, const struct patch *image,
                  const struct shifted_run *runs, int count, struct error *err);
};

#define PHASE_OPS(X)                                                                               \
    X(hold) X(demodulate) X(single_pass) X(survey) X(clear) X(pass) X(link) X(gather) X(shift)
#define PHASE_OP_TYPE(name) __typeof__(*((struct phase_ops *)NULL)->name)

extern const struct phase_ops cpu_phase_ops;

SHARED_INLINE struct phase_survey survey_none(void)
{
    return (struct phase_survey){INFINITY, -INFINITY, 0, 0};
}

SHARED_INLINE struct phase_survey survey_join(struct phase_survey a, struct phase_survey b)
{
    return (struct phase_survey){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high,
                                 a.pixels + b.pixels, a.breaks + b.breaks};
}

/* Whether both have data, and are over half a fringe apart. */
SHARED_INLINE unsigned is_break(float a, float b, float marker, float fringe)
{
    return pixel_has_data(a, marker) & pixel_has_data(b, marker) & (fabsf(a - b) > fringe / 2);
}
